"""Config-file tables."""

from pydantic import Field

from boldsift.options import Options


class GlmOptions(Options):
    """The ``[glm]`` table."""


class IcaOptions(Options):
    """The ``[ica]`` table."""
