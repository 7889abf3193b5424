"""Config-file tables."""

from pydantic import Field

from boldsift.options import Options


class PreprocessingOptions(Options):
    """The ``[preprocessing]`` table."""

    slice_timing: bool = Field(True, description="Correct slice timing where it is known.")
    slice_time_reference: float = Field(
        0.5,
        ge=0,
        le=1,
        description="The moment that slices are moved to: 0 is the first slice's, 1 the last's.",
    )
    fieldmaps: bool = Field(True, description="Correct distortion where a run has a field map.")
    sbref: bool = Field(True, description="Register a run by its single-band reference, if any.")
    min_registration_quality: float = Field(
        0.12, ge=0, le=1, description="Leave out a run whose registration to the T1w scores lower."
    )
