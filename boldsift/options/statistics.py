"""Config-file tables."""

from typing import Literal

from pydantic import Field

from boldsift.options import Options


class StatisticsOptions(Options):
    """The ``[statistics]`` table: tests across people."""

    correction: Literal["max-t", "tfce"] = Field(
        "max-t",
        description="Family-wise correction of maps: by the largest t, or by threshold-free "
        "cluster enhancement.",
    )
    alpha: float = Field(
        0.05, gt=0, lt=1, description="Level at which tables and figures call a result significant."
    )
    min_coverage: float = Field(
        0.5,
        gt=0,
        le=1,
        description="Smallest share of people who must have a voxel, edge or metric to test it.",
    )
    edge_p: float = Field(
        0.005,
        gt=0,
        lt=1,
        description="Uncorrected p below which edges enter the network-based statistic.",
    )
    tfce_extent: float = Field(0.5, gt=0, le=4, description="TFCE's power of cluster size, E.")
    tfce_height: float = Field(2.0, gt=0, le=4, description="TFCE's power of height, H.")
