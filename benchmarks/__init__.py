"""Timings and accuracy figures, each beside its peer. Run them with ``make bench``."""
