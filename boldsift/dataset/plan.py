"""What the participant level will do, and every problem that headers and tables show."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from boldsift.catalog.features import FEATURES
from boldsift.dataset.events import read_events
from boldsift.dataset.files import read_json
from boldsift.dataset.filters import Filters
from boldsift.dataset.images import read_header
from boldsift.dataset.index import DatasetIndex, File
from boldsift.dataset.names import run_entities, stem
from boldsift.dataset.records import ParcelRun, PreparedRun, RawRun, Scan
from boldsift.dataset.runs import KINDS, Kind, RunReader, kind_of, run_key
from boldsift.errors import (
    BadDataError,
    BoldsiftError,
    InvalidDatasetError,
    NothingSelectedError,
    UsageError,
)
from boldsift.settings import Settings

MAX_PARTICIPANTS = 100_000

AnyRun = RawRun | PreparedRun | ParcelRun


@dataclass(frozen=True)
class Problem:
    """Why a run or a participant cannot go on. An exit code of 0 only leaves it out."""

    label: str
    message: str
    exit_code: int


@dataclass
class ParticipantPlan:
    """A participant's usable inputs, and the problems of the rest."""

    label: str
    t1ws: tuple[Scan, ...] = ()
    runs: list[AnyRun] = field(default_factory=list)
    conditions: dict[str, set[str]] = field(default_factory=dict)
    """The conditions of each run that has events, by its label."""
    problems: list[Problem] = field(default_factory=list)
    labels_on_disk: tuple[str, ...] = ()
    """Every run of the participant, chosen or not."""

    @contextmanager
    def noting_problems(self, label: str) -> Iterator[None]:
        """Turn an error inside the block into a problem of the run ``label``."""
        try:
            yield
        except BoldsiftError as error:
            self.problems.append(Problem(label, str(error), error.exit_code))


@dataclass(frozen=True)
class StudyPlan:
    """Everyone who was chosen."""

    kind: Kind
    participants: list[ParticipantPlan]
    features: tuple[str, ...]

    @property
    def has_events(self) -> bool:
        """Whether anyone has a run with events."""
        return any(plan.conditions for plan in self.participants)


def chosen_participants(available: list[str], settings: Settings, folder: Path) -> list[str]:
    """Apply ``--participant-label``."""
    if len(available) > MAX_PARTICIPANTS:
        raise BadDataError(
            f"{folder} has {len(available):,} participants, and the limit is "
            f"{MAX_PARTICIPANTS:,}. Split the study."
        )
    if absent := sorted(set(settings.participant_label) - set(available)):
        raise NothingSelectedError(
            f"{folder} has no participant {', '.join(f'sub-{label}' for label in absent)}. "
            f"Its labels begin: {', '.join(available[:8])}."
        )
    wanted = set(settings.participant_label or available)
    return [label for label in available if label in wanted]


def _kind(index: DatasetIndex, labels: list[str], settings: Settings) -> Kind:
    for label in labels:
        files = index.files(label, "func")
        if kinds := [kind for kind in KINDS if kind in map(kind_of, files)]:
            return kinds[0]
        if any(file.suffix == "boldref" for file in files):
            raise InvalidDatasetError(
                f"{index.root} holds fMRIPrep's minimal-level output, with no preprocessed BOLD "
                "volumes. Run fMRIPrep with --level full, or give boldsift the raw dataset."
            )
    if settings.anat_only:
        return "raw"
    raise NothingSelectedError(
        f"{index.root} has no BOLD runs or parcel time series for these participants. They belong "
        "in sub-*/func, named *_bold.nii.gz or *_atlas-NAME_stat-mean_timeseries.tsv."
    )


def _check_description(root: Path) -> None:
    path = root / "dataset_description.json"
    if not (path.exists() or path.is_symlink()):
        raise InvalidDatasetError(
            f"{root} is not a BIDS dataset: it has no dataset_description.json. Add that file, "
            "or pass --skip-bids-validation."
        )
    try:
        read_json(path)
    except BadDataError as error:
        raise InvalidDatasetError(str(error)) from error


def _check_name(file: File, participant: str, needs_task: bool) -> None:
    session = file.folder.parent.name
    expected = participant, session[4:] if session.startswith("ses-") else None
    if (file.entities.get("sub"), file.entities.get("ses")) != expected:
        raise InvalidDatasetError(
            f"{file.path} names another participant or session than its folder. Rename or move it."
        )
    if needs_task and "task" not in file.entities:
        raise InvalidDatasetError(f"{file.path} has no task- in its name. Rename it.")


def _features(kind: Kind, settings: Settings) -> tuple[str, ...]:
    possible = [name for name, entry in FEATURES.items() if kind != "parcels" or entry.from_parcels]
    impossible = [name for name in settings.features if name not in possible]
    if kind == "parcels":
        asked = {"--decode": settings.decode, "--contrast": settings.contrast}
        impossible += [flag for flag, value in (asked | {"--seed": settings.seed}).items() if value]
    if impossible:
        raise UsageError(
            f"Parcel time series have no voxels, so they cannot give {', '.join(impossible)}. "
            f"They give: {', '.join(possible)}."
        )
    if settings.anat_only and kind != "raw":
        raise UsageError("--anat-only needs raw data, and this dataset is already processed.")
    if settings.features or settings.anat_only:
        return settings.features
    # Giving a contrast or a seed is asking for its maps.
    implied = {"glm": bool(settings.contrast), "seed": bool(settings.seed)}
    return tuple(
        name
        for name in possible
        if implied.get(name) or (FEATURES[name].default and not settings.decode)
    )


def _plan_anatomy(plan: ParticipantPlan, reader: RunReader) -> None:
    with plan.noting_problems(f"sub-{plan.label}"):
        files = [
            file
            for file in reader.raw.files(plan.label, "anat")
            if file.is_image("T1w") and reader.filters.allow("t1w", file.entities)
        ]
        for file in files:
            _check_name(file, plan.label, needs_task=False)
            read_header(file.path)
        plan.t1ws = tuple(reader.raw.scan(file) for file in files)


def _plan_participant(
    label: str, kind: Kind, reader: RunReader, features: tuple[str, ...]
) -> ParticipantPlan:
    settings, plan = reader.settings, ParticipantPlan(label)
    files = [file for file in reader.data.files(label, "func") if kind_of(file) == kind]
    plan.labels_on_disk = tuple(dict.fromkeys(stem(run_entities(f.entities)) for f in files))
    by_run: dict[str, list[File]] = {}
    for file in files:
        if reader.filters.allow("bold", file.entities) and not settings.anat_only:
            by_run.setdefault(run_key(file.entities), []).append(file)
    if kind == "raw" and (by_run or settings.anat_only):
        _plan_anatomy(plan, reader)
    has_anatomy_problem = bool(plan.problems)
    for run_files in by_run.values():
        with plan.noting_problems(stem(run_entities(run_files[0].entities))):
            _check_name(run_files[0], label, kind == "raw" and not settings.skip_bids_validation)
            run = reader.run(kind, run_files)
            uses_events = settings.decode or {"glm", "ica"} & set(features)
            if uses_events and not isinstance(run, ParcelRun) and run.events:
                events = read_events(run.events, settings.glm.condition_column)
                if len(events.rows):
                    plan.conditions[run.label] = set(events.rows["trial_type"])
            if not has_anatomy_problem:
                plan.runs.append(run)
    return plan


def plan_study(bids_dir: Path, settings: Settings) -> StudyPlan:
    """Read the names, headers and tables of the chosen participants, and no voxel."""
    raw = DatasetIndex(bids_dir)
    data = DatasetIndex(settings.derivatives) if settings.derivatives else raw
    if not data.participants():
        raise InvalidDatasetError(
            f"{data.root} is not a BIDS dataset: it has no sub-* folders. Give the folder that "
            "holds them."
        )
    labels = chosen_participants(data.participants(), settings, data.root)
    kind = _kind(data, labels, settings)
    if kind == "raw" and not settings.skip_bids_validation:
        _check_description(data.root)
    features = _features(kind, settings)
    reader = RunReader(raw, data, Filters(settings), settings)
    plans = [_plan_participant(label, kind, reader, features) for label in labels]
    for plan in plans:
        if not (plan.runs or plan.t1ws or plan.problems):
            what = "T1w image" if settings.anat_only else "run"
            code = NothingSelectedError.exit_code if settings.participant_label else 0
            message = f"No {what} matches. Check --task-id, --session-label and the filter file."
            plan.problems.append(Problem(f"sub-{plan.label}", message, code))
    return StudyPlan(kind, plans, features)
