"""The config-file table of decoding."""

from typing import Annotated, Literal

from pydantic import Field

from boldsift.options import Options

SampleKind = Literal["block-means", "flattened-blocks", "run-betas", "trial-betas"]


class DecodingOptions(Options):
    """The ``[decoding]`` table."""

    samples: SampleKind | None = Field(
        None,
        description="What one sample is. By default block means, or trial betas where blocks last "
        "under 6 s.",
    )
    lag: Annotated[float, Field(ge=-10, le=20)] | None = Field(
        None,
        description="Seconds from an event to its response. By default the inner folds choose "
        "from 0, 2.5, 5 and 7.5.",
    )
    conditions: tuple[str, ...] = Field(
        (), description="Conditions to decode; by default all that occur in two runs or more."
    )
    block_gap: float = Field(
        6.0,
        ge=0,
        description="Consecutive events of a condition are one block up to this gap, in seconds.",
    )
    smoothing: float = Field(
        0.0, ge=0, le=30, description="Gaussian FWHM applied before sampling, in mm."
    )
    whiten: bool | None = Field(
        None,
        description="Whiten each run's samples by the spatial covariance of its noise. By default "
        "the inner folds choose, unless a selector is named. Only within a participant.",
    )
