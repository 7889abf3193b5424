"""Config-file tables."""

from pydantic import Field

from boldsift.options import Options


class DenoisingOptions(Options):
    """The ``[denoising]`` table."""


class ConnectivityOptions(Options):
    """The ``[connectivity]`` table."""


class GraphOptions(Options):
    """The ``[graph]`` table."""


class ActivityOptions(Options):
    """The ``[activity]`` table."""


class LaamOptions(Options):
    """The ``[laam]`` table."""


class ModulesOptions(Options):
    """The ``[modules]`` table."""
