"""The resting features of a run, a file each, and the signals that they share."""

from boldsift.errors import UsageError


class UnsupportedError(UsageError):
    """The input cannot give a feature. It is refused if it was asked for, else skipped."""
