"""One frozen, validated model of every option.

The command line, the config file, the Boutiques descriptor and the options page are all made
from it.
"""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from boldsift.catalog.features import FEATURES
from boldsift.catalog.learners import LEARNERS
from boldsift.catalog.selectors import SELECTORS
from boldsift.setting_types import (
    Atlas,
    FilePath,
    Flag,
    Names,
    Options,
    SeedPlace,
    as_list,
    fold_scheme,
    folder_name,
    named_items,
    one_of,
    without_prefix,
)

DEFAULT_SPACE = "MNI152NLin2009aSym"
DEFAULT_ATLAS = "Seitzman300"
DEFAULT_PERMUTATIONS = 1000
RECIPE_FOLDER = Path(__file__).with_name("recipes")
RECIPES = tuple(sorted(path.stem for path in RECIPE_FOLDER.glob("*.toml")))

Measure = Literal["correlation", "regression", "multivariate", "semipartial", "partial", "tangent"]
SampleKind = Literal["block-means", "flattened-blocks", "run-betas", "trial-betas"]
MethodName = Annotated[str, one_of([*SELECTORS, *LEARNERS])]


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
    confounds: Names | None = Field(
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
    regions: Names = Field(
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
    modulators: Names = Field(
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
    conditions: Names = Field(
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


class QualityOptions(Options):
    """The ``[quality]`` table: the gates of the group level."""

    max_translation: float = Field(3.0, gt=0, description="Largest head shift in a run, in mm.")
    max_rotation: float = Field(3.0, gt=0, description="Largest head turn in a run, in degrees.")
    max_uncovered_share: float = Field(
        0.5,
        ge=0,
        le=1,
        description="Largest share of the usually covered regions that a run may cover under half.",
    )
    uncovered_percentile: float | None = Field(
        None,
        gt=0,
        le=100,
        description="Also leave out people above this percentile of uncovered regions.",
    )


class Settings(Options):
    """Every option of a run. ``None`` stands for a default that depends on the input."""

    participant_label: Annotated[
        Names,
        without_prefix("sub-"),
        Flag(
            "general", "Participants to process (default: all).", "LABEL", ("--participant_label",)
        ),
    ] = ()
    session_label: Annotated[
        Names, without_prefix("ses-"), Flag("general", "Sessions to use (default: all).", "LABEL")
    ] = ()
    task_id: Annotated[
        Names, without_prefix("task-"), Flag("general", "Tasks to use (default: all).", "TASK")
    ] = ()
    bids_filter_file: Annotated[
        FilePath | None, Flag("general", "JSON file of entity filters, as for fMRIPrep.", "FILE")
    ] = None
    derivatives: Annotated[
        FilePath | None,
        Flag("general", "Preprocessed data that belongs to the raw BIDS_DIR.", "DIR", ("-d",)),
    ] = None
    nprocs: Annotated[
        int | None,
        Field(ge=1),
        Flag(
            "general", "CPUs to use (default: what the job or container has).", "N", ("--n_cpus",)
        ),
    ] = None
    omp_nthreads: Annotated[
        int | None, Field(ge=1), Flag("general", "Most threads for one step (default: 8).", "N")
    ] = None
    mem_mb: Annotated[
        int | None,
        Field(ge=1),
        Flag(
            "general", "Memory in MB (default: what the job or container has).", "MB", ("--mem_mb",)
        ),
    ] = None
    work_dir: Annotated[
        FilePath | None, Flag("general", "Work folder (default: OUTPUT_DIR/.work).", "DIR", ("-w",))
    ] = None
    use_plugin: Annotated[
        FilePath | None,
        Flag("general", "YAML file that names a Nipype plugin and its arguments.", "FILE"),
    ] = None
    random_seed: Annotated[
        int, Field(ge=0, lt=2**31), Flag("general", "Seed of every random choice.", "N")
    ] = 0
    skip_bids_validation: Annotated[
        bool,
        Flag(
            "general",
            "Do not check the dataset's description and names.",
            None,
            ("--skip_bids_validator",),
        ),
    ] = False
    anat_only: Annotated[bool, Flag("general", "Process the anatomy alone.")] = False
    dummy_scans: Annotated[
        int | None,
        Field(ge=0),
        Flag("general", "Non-steady-state volumes at a run's start (default: detected).", "N"),
    ] = None
    write_graph: Annotated[bool, Flag("general", "Save the graph in OUTPUT_DIR/logs.")] = False
    dry_run: Annotated[bool, Flag("general", "List the plan and every problem; run nothing.")] = (
        False
    )
    verbose: Annotated[bool, Flag("general", "Log more, with tracebacks.", None, ("-v",))] = False

    output_space: Annotated[
        str,
        Field(pattern=r"^[A-Za-z0-9]+$"),
        Flag("participant", "A TemplateFlow template, or T1w.", "SPACE"),
    ] = DEFAULT_SPACE
    resolution: Annotated[
        float, Field(ge=0.5, le=12), Flag("participant", "Voxel size of the outputs.", "MM")
    ] = 3.0
    atlas: Annotated[
        tuple[Atlas, ...],
        BeforeValidator(as_list),
        Flag("participant", "Atlases, by name or as label images.", "NAME_OR_PATH"),
    ] = (DEFAULT_ATLAS,)
    denoise: Annotated[
        Literal["compcor", "24p", "36p", "gsr", "none"],
        Flag("participant", "Confounds to remove from resting features."),
    ] = "compcor"
    smoothing: Annotated[
        float, Field(ge=0, le=30), Flag("participant", "Gaussian FWHM for maps.", "MM")
    ] = 6.0
    contrast: Annotated[
        dict[str, str],
        BeforeValidator(named_items),
        Flag("participant", "Contrasts, as in 'places=house + scene - 2*face'.", "NAME=EXPRESSION"),
    ] = {}
    seed: Annotated[
        dict[str, SeedPlace],
        BeforeValidator(named_items),
        Flag("participant", "Seeds, as NAME=X,Y,Z in mm or NAME=PATH to a mask.", "NAME=PLACE"),
    ] = {}
    mask: Annotated[
        FilePath | None, Flag("participant", "Keep decoding and maps inside this mask.", "FILE")
    ] = None

    target: Annotated[
        str | None, Flag("group", "The column of participants.tsv to predict.", "COLUMN")
    ] = None
    classes: Annotated[
        Names, Flag("group", "Levels to compare, the positive one first; a+b pools two.", "LEVEL")
    ] = ()
    covariates: Annotated[Names, Flag("group", "Columns to adjust for.", "COLUMN")] = ()
    site: Annotated[str | None, Flag("group", "The column that names the site.", "COLUMN")] = None
    family: Annotated[
        str | None, Flag("group", "The column that names families, kept whole in folds.", "COLUMN")
    ] = None
    formula: Annotated[
        str | None,
        Flag("group", "Model of the group statistics, as in 'diagnosis*sex + age'.", "FORMULA"),
    ] = None
    exclude: Annotated[
        FilePath | None, Flag("group", "File of participants to leave out, one a line.", "FILE")
    ] = None
    name: Annotated[
        str,
        AfterValidator(folder_name),
        Flag("group", "Folder name under OUTPUT_DIR/group.", "NAME"),
    ] = "main"
    apply_model: Annotated[
        FilePath | None, Flag("group", "Score this cohort with a saved model folder.", "DIR")
    ] = None

    features: Annotated[
        tuple[Annotated[str, one_of(FEATURES)], ...],
        BeforeValidator(as_list),
        Flag("either", "Features to compute or analyse.", "NAME", choices=tuple(FEATURES)),
    ] = ()
    decode: Annotated[bool, Flag("either", "Decode the task's conditions.")] = False
    searchlight: Annotated[
        float | None,
        Field(gt=0, le=30),
        Flag("either", "Also decode in spheres of this radius.", "MM"),
    ] = None
    selector: Annotated[
        tuple[Annotated[str, one_of(SELECTORS)], ...],
        BeforeValidator(as_list),
        Flag("either", "Selectors, compared on the same folds.", "NAME", choices=tuple(SELECTORS)),
    ] = ()
    estimator: Annotated[
        Annotated[str, one_of(LEARNERS)] | None,
        Flag("either", "The learner (default: ridge).", "NAME", choices=tuple(LEARNERS)),
    ] = None
    cv: Annotated[
        Annotated[str, BeforeValidator(str), AfterValidator(fold_scheme)] | None,
        Flag("either", "Outer folds: 10x5 is 10 folds, 5 times; or loo, site, run.", "SCHEME"),
    ] = None
    permutations: Annotated[
        int | None,
        Field(ge=0, le=1_000_000),
        Flag(
            "either", f"Permutations (default: {DEFAULT_PERMUTATIONS}; 0 turns the test off).", "N"
        ),
    ] = None
    recipe: Annotated[
        Annotated[str, one_of(RECIPES)] | None,
        Flag("either", "The settings of a published study.", "NAME", choices=RECIPES),
    ] = None

    preprocessing: PreprocessingOptions = PreprocessingOptions()
    denoising: DenoisingOptions = DenoisingOptions()
    connectivity: ConnectivityOptions = ConnectivityOptions()
    graph: GraphOptions = GraphOptions()
    activity: ActivityOptions = ActivityOptions()
    laam: LaamOptions = LaamOptions()
    modules: ModulesOptions = ModulesOptions()
    glm: GlmOptions = GlmOptions()
    ica: IcaOptions = IcaOptions()
    decoding: DecodingOptions = DecodingOptions()
    quality: QualityOptions = QualityOptions()
    statistics: StatisticsOptions = StatisticsOptions()
    prediction: PredictionOptions = PredictionOptions()
    parameters: dict[MethodName, dict[str, Any]] = Field(
        {}, description="Arguments of a selector or learner, as in [parameters.genetic]."
    )

    @property
    def is_denoise_named(self) -> bool:
        """A strategy that was named needs all its confounds; the default makes do without."""
        return "denoise" in self.model_fields_set
