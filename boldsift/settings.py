"""One frozen, validated model of every option.

The command line, the config file, the Boutiques descriptor and the options page are all made
from it.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from boldsift.catalog.features import FEATURES
from boldsift.catalog.learners import LEARNERS
from boldsift.catalog.selectors import SELECTORS
from boldsift.options import Options
from boldsift.options.bold import *
from boldsift.options.decoding import *
from boldsift.options.prediction import *
from boldsift.options.rest import *
from boldsift.options.statistics import *
from boldsift.options.task import *

DEFAULT_SPACE = "MNI152NLin2009aSym"
DEFAULT_ATLAS = "Seitzman300"
RECIPE_FOLDER = Path(__file__).with_name("recipes")
RECIPES = tuple(sorted(path.stem for path in RECIPE_FOLDER.glob("*.toml")))

Coordinate = tuple[float, float, float]


@dataclass(frozen=True)
class Flag:
    """Marks a setting that is also a command-line option."""

    group: Literal["general", "participant", "group", "either"]
    help: str
    metavar: str | None = None
    aliases: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()


def _as_list(value: Any) -> Any:
    items = value if isinstance(value, list | tuple) else [value]
    return list(dict.fromkeys(str(item) if isinstance(item, int) else item for item in items))


def _without_prefix(prefix: str) -> AfterValidator:
    return AfterValidator(lambda labels: tuple(label.removeprefix(prefix) for label in labels))


def _one_of(table: Any) -> AfterValidator:
    def check(name: str) -> str:
        if name not in table:
            raise ValueError(f"{name!r} is not one of: {', '.join(table)}")
        return name

    return AfterValidator(check)


def _named(value: Any) -> Any:
    """Read ``NAME=VALUE`` items as a table."""
    if isinstance(value, dict):
        return value
    table: dict[str, str] = {}
    for item in _as_list(value):
        name, separator, text = (part.strip() for part in str(item).partition("="))
        if not (name and separator and text):
            raise ValueError(f"{item!r} must have the form NAME=VALUE")
        if table.setdefault(name, text) != text:
            raise ValueError(f"the name {name!r} is given twice")
    return table


def _seed_place(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"[-+\d.,\s()]+", value):
        value = value.strip("() ").split(",")
        if len(value) != 3:
            raise ValueError("a seed needs three coordinates, as in NAME=-42,-26,10")
    return value


def _name_or_path(value: str | Path) -> str | Path:
    is_path = isinstance(value, Path) or "/" in value or value.endswith((".nii", ".nii.gz"))
    return Path(value).expanduser().absolute() if is_path else value


def _scheme(text: str) -> str:
    if folds := re.fullmatch(r"(\d+)(?:x(\d+))?", text):
        if int(folds[1]) >= 2 and int(folds[2] or 1) >= 1:
            return f"{int(folds[1])}x{int(folds[2] or 1)}"
    elif text in ("loo", "site", "run"):
        return text
    raise ValueError("use FOLDSxREPEATS with at least 2 folds (such as 10x5), loo, site or run")


def _folder_name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.+ -]*", text):
        raise ValueError("use letters, digits, '-', '_' and '.': it becomes a folder's name")
    return text


FilePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
Atlas = Annotated[str | Path, AfterValidator(_name_or_path)]
SeedPlace = Annotated[Coordinate | FilePath, BeforeValidator(_seed_place)]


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
        _without_prefix("sub-"),
        Flag(
            "general", "Participants to process (default: all).", "LABEL", ("--participant_label",)
        ),
    ] = ()
    session_label: Annotated[
        Names, _without_prefix("ses-"), Flag("general", "Sessions to use (default: all).", "LABEL")
    ] = ()
    task_id: Annotated[
        Names, _without_prefix("task-"), Flag("general", "Tasks to use (default: all).", "TASK")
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
        BeforeValidator(_as_list),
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
        BeforeValidator(_named),
        Flag("participant", "Contrasts, as in 'places=house + scene - 2*face'.", "NAME=EXPRESSION"),
    ] = {}
    seed: Annotated[
        dict[str, SeedPlace],
        BeforeValidator(_named),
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
        AfterValidator(_folder_name),
        Flag("group", "Folder name under OUTPUT_DIR/group.", "NAME"),
    ] = "main"
    apply_model: Annotated[
        FilePath | None, Flag("group", "Score this cohort with a saved model folder.", "DIR")
    ] = None

    features: Annotated[
        tuple[Annotated[str, _one_of(FEATURES)], ...],
        BeforeValidator(_as_list),
        Flag("either", "Features to compute or analyse.", "NAME", choices=tuple(FEATURES)),
    ] = ()
    decode: Annotated[bool, Flag("either", "Decode the task's conditions.")] = False
    searchlight: Annotated[
        float | None,
        Field(gt=0, le=30),
        Flag("either", "Also decode in spheres of this radius.", "MM"),
    ] = None
    selector: Annotated[
        tuple[Annotated[str, _one_of(SELECTORS)], ...],
        BeforeValidator(_as_list),
        Flag("either", "Selectors, compared on the same folds.", "NAME", choices=tuple(SELECTORS)),
    ] = ()
    estimator: Annotated[
        Annotated[str, _one_of(LEARNERS)] | None,
        Flag("either", "The learner (default: ridge).", "NAME", choices=tuple(LEARNERS)),
    ] = None
    cv: Annotated[
        Annotated[str, BeforeValidator(str), AfterValidator(_scheme)] | None,
        Flag("either", "Outer folds: 10x5 is 10 folds, 5 times; or loo, site, run.", "SCHEME"),
    ] = None
    permutations: Annotated[
        int | None,
        Field(ge=0, le=1_000_000),
        Flag("either", "Permutations (default: 1000; 0 turns the test off).", "N"),
    ] = None
    recipe: Annotated[
        Annotated[str, _one_of(RECIPES)] | None,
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
    parameters: dict[str, dict[str, Any]] = Field(
        {}, description="Arguments of a selector or learner, as in [parameters.genetic]."
    )
