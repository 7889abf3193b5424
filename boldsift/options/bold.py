"""Config-file tables."""

from pydantic import Field

from boldsift.options import Options


class PreprocessingOptions(Options):
    """The ``[preprocessing]`` table."""
