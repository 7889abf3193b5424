"""Config-file tables of denoising and the resting features."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from boldsift.options import Options

Measure = Literal["correlation", "regression", "multivariate", "semipartial", "partial", "tangent"]


class DenoisingOptions(Options):
    """The ``[denoising]`` table: what is removed before the resting features."""

    high_pass: float = Field(0.008, ge=0, description="Lowest frequency kept, in Hz; 0 keeps all.")
    low_pass: float = Field(0.09, ge=0, description="Highest frequency kept, in Hz; 0 keeps all.")
    censor_above: float = Field(
        0.5, ge=0, description="Censor volumes above this framewise displacement in mm; 0: none."
    )
    trend_order: int = Field(1, ge=0, le=5, description="Order of the polynomial trend removed.")
    n_components: int = Field(
        5, ge=1, description="CompCor components from white matter, and as many from CSF."
    )
    confounds: tuple[str, ...] | None = Field(
        None, description="Confound columns to remove in place of the strategy's; may be empty."
    )
    min_degrees_of_freedom: int = Field(
        15, ge=3, description="A run with fewer left loses its resting features."
    )

    @model_validator(mode="after")
    def _check_band(self) -> Self:
        if 0 < self.low_pass <= self.high_pass:
            raise ValueError("low_pass must be above high_pass, or 0")
        return self


class ConnectivityOptions(Options):
    """The ``[connectivity]`` table: regions, seeds and the measures between them."""

    measures: tuple[Measure, ...] = Field(
        ("correlation",),
        min_length=1,
        description="Measures between regions and from seeds. Correlation is always written.",
    )
    summary: Literal["mean", "eigenvariate"] = Field(
        "mean", description="How the voxels of a region or seed become one series."
    )
    min_coverage: float = Field(
        0.5, gt=0, le=1, description="A region with a smaller share of its voxels is n/a."
    )
    shrinkage: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="Weight of the identity in a matrix that is inverted (default: estimated).",
    )
    seed_radius: float = Field(
        5.0, gt=0, le=50, description="Radius of a seed given by coordinates, in mm."
    )


class GraphOptions(Options):
    """The ``[graph]`` table: how a correlation matrix becomes a graph."""

    threshold_by: Literal["cost", "r", "z"] = Field(
        "cost", description="Keep a share of the edges, or those above an r or a Fisher z."
    )
    thresholds: tuple[Annotated[float, Field(ge=0)], ...] = Field(
        (0.15,),
        min_length=1,
        description="One threshold, or several to get each metric's area under the curve.",
    )
    weighted: bool = Field(False, description="Keep the correlations as the edges' weights.")
    regions: tuple[str, ...] = Field(
        (), description="Names of the regions or networks that make the graph (default: all)."
    )
    random_graphs: int = Field(
        10, ge=0, le=10_000, description="Rewired graphs behind small-worldness; 0 leaves it out."
    )
    graphml: bool = Field(False, description="Also write the graph as GraphML.")

    @model_validator(mode="after")
    def _check_thresholds(self) -> Self:
        if list(self.thresholds) != sorted(set(self.thresholds)):
            raise ValueError("thresholds must rise")
        if self.threshold_by != "z" and self.thresholds[-1] > 1:
            raise ValueError(f"a threshold by {self.threshold_by} is at most 1")
        return self


class ActivityOptions(Options):
    """The ``[activity]`` table: ALFF and fALFF."""

    band: tuple[float, float] = Field((0.01, 0.1), description="The low frequencies, in Hz.")
    ceiling: float = Field(
        0.25, gt=0, description="Where fALFF's denominator stops, in Hz, unless Nyquist is lower."
    )

    @model_validator(mode="after")
    def _check_band(self) -> Self:
        if not 0 <= self.band[0] < self.band[1] < self.ceiling:
            raise ValueError("band must rise, from 0 or more, and end below the ceiling")
        return self


class LaamOptions(Options):
    """The ``[laam]`` table: lattice auto-associative memories."""

    forms: tuple[Literal["one-sided", "background-foreground"], ...] = Field(
        ("one-sided", "background-foreground"), min_length=1, description="The maps of each seed."
    )
    background: str | None = Field(
        None, description="The name of the seed that is the background (default: the ventricles)."
    )


class ModulesOptions(Options):
    """The ``[modules]`` table: modified global k-means of the regions' series."""

    tolerance: float = Field(
        0.01, gt=0, lt=1, description="Least share of the variance that a new module must explain."
    )
    max_modules: int | None = Field(None, ge=1, description="Stop at this many modules.")
