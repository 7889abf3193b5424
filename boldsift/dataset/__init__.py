"""BIDS in, derivatives out, templates and atlases."""
