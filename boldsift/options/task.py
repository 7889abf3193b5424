"""Config-file tables of the GLM and of group ICA."""

from typing import Literal

from pydantic import Field, PositiveInt

from boldsift.options import Options


class GlmOptions(Options):
    """The ``[glm]`` table: the model of a task run. Task ICA shares its design."""

    condition_column: str = Field(
        "trial_type", min_length=1, description="The column of the events that names conditions."
    )
    derivatives: int = Field(
        0,
        ge=0,
        le=2,
        description="1 adds the response's derivative in time, and 2 also that in width.",
    )
    modulators: tuple[str, ...] = Field(
        (), description="Numeric columns of the events that scale each condition's response."
    )
    confounds: Literal["motion", "compcor", "24p", "36p", "gsr", "none"] = Field(
        "motion", description="The six motion parameters, or a strategy of --denoise."
    )
    drift_cutoff: float = Field(
        128.0, ge=0, description="Drift with at least this period in seconds is modelled; 0: none."
    )
    censor_threshold: float = Field(
        0.9, ge=0, description="Leave out volumes above this framewise displacement in mm; 0: none."
    )
    noise: Literal["ar1", "ols"] = Field("ar1", description="Autoregressive or white noise.")
    report_threshold: float = Field(
        3.1, gt=0, description="The |z| above which the report shows voxels and lists clusters."
    )


class IcaOptions(Options):
    """The ``[ica]`` table."""

    participant_components: int = Field(
        53, ge=2, le=1000, description="Principal components stored for each run."
    )
    n_components: int = Field(35, ge=2, le=300, description="Components of the group.")
    n_restarts: int = Field(20, ge=2, le=1000, description="Bootstrapped restarts of ICASSO.")
    min_stability: float = Field(0.9, ge=0, le=1, description="Lowest stability that is kept.")
    min_task_correlation: float = Field(
        0.5, ge=0, le=1, description="A component is task-related above this |r|."
    )
    min_grey_matter: float = Field(
        0.25, ge=0, le=1, description="An artefact has less of its map than this in grey matter."
    )
    max_fast_power: float = Field(
        0.6, ge=0, le=1, description="An artefact has more of its power than this above 0.1 Hz."
    )
    artefacts: tuple[PositiveInt, ...] = Field(
        (), description="Components of the group report to treat as artefacts."
    )
    not_artefacts: tuple[PositiveInt, ...] = Field(
        (), description="Components of the group report to clear of an artefact verdict."
    )
    save_participant_maps: bool = Field(
        False, description="Also write each person's back-reconstructed maps."
    )
