"""The config file's table for cross-validated prediction."""

from pydantic import Field, PositiveFloat, PositiveInt

from boldsift.options import Options


class PredictionOptions(Options):
    """The ``[prediction]`` table."""

    inner_folds: int = Field(
        5, ge=2, le=100, description="Folds that choose sizes, penalties and the blend of families."
    )
    penalties: tuple[PositiveFloat, ...] = Field(
        (30, 10, 3, 1, 0.1, 0.01),
        min_length=1,
        description="Ridge penalties to choose from, relative to a sample's mean squared length.",
    )
    sizes: tuple[PositiveInt, ...] = Field(
        (), description="Numbers of features to choose from (default: the selector's own)."
    )
    select_voxels: bool = Field(
        True,
        description="With no --selector, choose between the best 100, the best 1,000 and all "
        "voxels of each map, in cohorts of up to 400 people.",
    )
    nest_slow_selectors: bool = Field(
        False,
        description="Fit slow selectors in the inner folds too, so that these can weigh families.",
    )
    standardise: bool = Field(True, description="Scale features to unit variance, or only centre.")
    min_coverage: float = Field(
        0.5, gt=0, le=1, description="Share of training samples that must have a feature."
    )
    harmonise: bool = Field(True, description="With --site, remove site effects by ComBat.")
    regress_covariates: bool = Field(True, description="Regress --covariates out of the features.")
    tangent: bool = Field(
        True, description="Take correlation matrices to the tangent space at the training mean."
    )
    tangent_shrinkage: float = Field(
        0.5, gt=0, lt=1, description="How far correlations move to the identity before that step."
    )
