"""Config-file tables."""

from pydantic import Field

from boldsift.options import Options


class DecodingOptions(Options):
    """The ``[decoding]`` table."""
