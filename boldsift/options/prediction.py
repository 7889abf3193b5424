"""Config-file tables."""

from pydantic import Field

from boldsift.options import Options


class PredictionOptions(Options):
    """The ``[prediction]`` table."""
