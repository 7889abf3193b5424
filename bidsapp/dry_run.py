"""What ``--dry-run`` prints."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from boldsift.dataset.confounds import run_confounds
from boldsift.dataset.families import Family
from boldsift.dataset.names import space_name
from boldsift.dataset.people import PeopleTable
from boldsift.dataset.plan import AnyRun, Problem, StudyPlan
from boldsift.dataset.records import ParcelRun, RawRun, Timing
from boldsift.dataset.roster import Roster
from boldsift.dataset.sizes import (
    ANATOMY_DISK_GB,
    ANATOMY_GB,
    cohort_memory_gb,
    run_disk_gb,
    run_memory_gb,
)
from boldsift.errors import BoldsiftError
from boldsift.reports.wording import counted
from boldsift.settings import Settings
from boldsift.stages.group_quality import demographics
from boldsift.stages.rest_features.plan import plan_denoising
from workflows.resources import available_resources

_KINDS = {"raw": "raw BIDS", "preprocessed": "preprocessed BOLD", "parcels": "parcel time series"}


def _count_confounds(settings: Settings) -> int:
    options = settings.denoising
    if options.confounds is not None:
        return len(options.confounds)
    counts = {"compcor": 12 + 2 * options.n_components, "24p": 24, "36p": 36, "gsr": 9, "none": 0}
    return counts[settings.denoise]


class _RunDescriber:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._uncensored = cache(self._freedom_before_censoring)

    def _freedom_before_censoring(self, timing: Timing) -> int:
        """A raw run has no confounds yet, so they are counted and not fitted."""
        settings, options = self._settings, self._settings.denoising
        filter_only = {"denoising": options.model_copy(update={"confounds": ()})}
        plan = plan_denoising(settings.model_copy(update=filter_only), timing, None)
        return max(0, plan.denoiser().degrees_of_freedom - _count_confounds(settings))

    def __call__(self, run: AnyRun) -> str:
        if isinstance(run, ParcelRun):
            return f"atlases {', '.join(run.tables)}"
        step = run.timing.repetition_time
        facts = [f"{run.timing.n_volumes} volumes", f"TR {step:g} s" if step else "VolumeTiming"]
        if isinstance(run, RawRun):
            facts += [f"{len(run.echoes)} echoes"] * (len(run.echoes) > 1)
            facts += ["slice timing"] * bool(run.slice_times) + ["SBRef"] * bool(run.sbref)
            facts += [f"field map ({run.fieldmap.kind})"] if run.fieldmap else []
            freedom = f"at most {self._uncensored(run.timing)}"
        else:
            facts.append(f"space {space_name(run.entities)}")
            try:
                plan = plan_denoising(self._settings, run.timing, run_confounds(run))
                freedom = str(plan.denoiser().degrees_of_freedom)
            except BoldsiftError:
                freedom = "unknown"
        facts.append("events" if run.events else "no events")
        return ", ".join([*facts, f"{freedom} degrees of freedom at rest"])


def _groups_by_site(bids_dir: Path, study: StudyPlan, settings: Settings) -> None:
    labels = [plan.label for plan in study.participants]
    path = bids_dir / "participants.tsv"
    if not (path.exists() or settings.target or settings.site):
        return
    table = PeopleTable.read(path, labels)
    for name in settings.covariates:
        table.values(name)
    people = pd.DataFrame(index=[f"sub-{label}" for label in labels])
    site = settings.site or table.find("site")
    people["site"] = table.levels(site) if site else "all"
    people["group"] = "people"
    if target := settings.target or table.find("diagnosis") or table.find("group"):
        values, classes = table.target(target, settings.classes)
        people["group"] = values if classes else "people"
    people = people.fillna("n/a")
    print(f"Groups by site:\n{pd.crosstab(people['site'], people['group']).to_string()}")


def _print_resources(memory_gb: float, settings: Settings) -> None:
    resources = available_resources(settings)
    print(
        f"Memory: about {memory_gb:.1f} GB for the largest step. "
        f"Available: {resources.memory_gb:.1f} GB and {resources.cpus} CPUs."
    )


def describe_study(bids_dir: Path, study: StudyPlan, settings: Settings) -> list[Problem]:
    """Print what the participant level would do, and return what the group level would refuse."""
    runs = [run for plan in study.participants for run in plan.runs]
    n_anatomies = sum(bool(plan.t1ws) for plan in study.participants)
    sizes = counted(len(study.participants), "participant"), counted(len(runs), "run")
    print(f"Input: {_KINDS[study.kind]}, {', '.join(sizes)}.")
    work = [name for name in study.features if study.has_events or name != "glm"]
    work += ["decoding"] * settings.decode
    print(f"To compute: {', '.join(work) or 'anatomy'}.")
    describe = _RunDescriber(settings)
    for plan in study.participants:
        anatomy = f", {len(plan.t1ws) or 'no'} T1w" if study.kind == "raw" else ""
        print(f"sub-{plan.label}: {counted(len(plan.runs), 'run')}{anatomy}")
        for run in plan.runs:
            print(f"  {run.label}: {describe(run)}")
    needs = [ANATOMY_GB * bool(n_anatomies), *(run_memory_gb(run, settings) for run in runs)]
    _print_resources(max(needs), settings)
    disk_gb = n_anatomies * ANATOMY_DISK_GB + sum(run_disk_gb(run, settings) for run in runs)
    print(f"Disk: about {np.ceil(disk_gb * 10) / 10:.1f} GB of outputs.")
    try:
        _groups_by_site(bids_dir, study, settings)
    except BoldsiftError as error:
        return [Problem("group level", str(error), error.exit_code)]
    return []


def describe_group(roster: Roster, families: Sequence[Family], settings: Settings) -> None:
    """Print what the group level would work on."""
    n_people = len(roster.cohort.people)
    print(f"Groups by site:\n{demographics(roster).to_string(index=False, na_rep='n/a')}")
    for family in families:
        print(f"Features: {family.description.name}, of {len(family.files)} people")
    for person, reason in roster.reasons[roster.reasons != ""].items():
        print(f"Left out: {person}: {reason}")
    print(*roster.notices, sep="\n", end="\n" * bool(roster.notices))
    modelled = roster.cohort.people.drop(columns=[settings.family], errors="ignore")
    n_terms = pd.get_dummies(modelled, drop_first=True).shape[1] if modelled.size else 0
    print(f"Group tests have about {max(n_people - n_terms - 1, 0)} degrees of freedom.")
    _print_resources(cohort_memory_gb(n_people, families), settings)
