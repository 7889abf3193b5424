"""Config-file tables."""

from pydantic import Field

from boldsift.options import Options


class StatisticsOptions(Options):
    """The ``[statistics]`` table."""
