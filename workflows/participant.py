"""The participant level's graph.

anatomy ─┐
motion ──┴─ preprocess (or ingest) ─ inspect ─┬─ resting features ─┬─ report
                                              ├─ GLM, decoding ────┤
                                              └─ PCA for ICA ──────┘
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from nipype.pipeline.engine import Workflow

from boldsift.catalog.features import FEATURES
from boldsift.dataset.names import stem
from boldsift.dataset.plan import AnyRun, ParticipantPlan, StudyPlan
from boldsift.dataset.records import ParcelRun, PreparedRun, RawRun
from boldsift.dataset.sizes import ANATOMY_GB, run_memory_gb
from boldsift.settings import Settings
from workflows.nodes import batch_node, connected_workflow
from workflows.steps import Step, Workspace

MOST_PEOPLE_IN_A_NODE = 40


def _preparation(owner: str, run: AnyRun, anatomy: Step | None, settings: Settings) -> list[Step]:
    """The steps that end in a run that features can read."""
    step = partial(Step, owner, run.label, memory_gb=run_memory_gb(run, settings))
    if isinstance(run, ParcelRun):
        return [step("inspection:inspect_parcels", {"run": run})]
    # Without the events, so that correcting them does not repeat the preprocessing.
    scans = replace(run, events=None)
    if isinstance(run, RawRun):
        steps = [step("motion:estimate_motion", {"run": scans}, cost=2)]
        stage = "bold:preprocess_bold"
        arguments: dict[str, Any] = {"run": scans, "motion": steps[0], "anatomy": anatomy}
    else:
        steps, stage = [], "ingest:ingest_run"
        arguments = {"run": scans, "keep_grid": settings.decode and not settings.features}
    prepared = step(stage, arguments, cost=6, scratch_is_needed=False)
    given_mask = run.mask if isinstance(run, PreparedRun) else None
    arguments = {"run": prepared, "events": run.events, "given_mask": given_mask}
    return [*steps, prepared, step("inspection:inspect_run", arguments, scratch_is_needed=False)]


def participant_steps(
    plan: ParticipantPlan, features: tuple[str, ...], settings: Settings
) -> list[Step]:
    """List a participant's steps, each after those that it needs."""
    owner = f"sub-{plan.label}"
    steps, anatomy = [], None
    if plan.t1ws:
        arguments = {"participant": plan.label, "t1ws": plan.t1ws}
        anatomy = Step(owner, owner, "anatomy:process_anatomy", arguments, ANATOMY_GB, cost=18)
        steps.append(anatomy)
    resting = tuple(name for name in features if FEATURES[name].stage == "rest")
    tasks: dict[str, list[Step]] = {}
    for run in plan.runs:
        steps += _preparation(owner, run, anatomy, settings)
        ready = steps[-1]
        step = partial(Step, owner, run.label, memory_gb=ready.memory_gb, cost=2)
        if resting:
            native = {"anatomy": anatomy} if settings.output_space == "T1w" else {}
            steps.append(
                step("rest:resting_features", {"run": ready, "features": resting, **native})
            )
        if "ica" in features:
            steps.append(step("ica:reduce_run", {"run": ready}))
        if run.label in plan.conditions:
            task = {key: value for key, value in run.entities.items() if key in ("sub", "task")}
            tasks.setdefault(stem(task), []).append(ready)
    step = partial(Step, owner, memory_gb=max((s.memory_gb for s in steps), default=0), needs="any")
    if "glm" in features:
        for task_label, runs in tasks.items():
            steps.append(step(task_label, "glm:fit_glm", {"runs": tuple(runs)}, cost=2 * len(runs)))
    if settings.decode and tasks:
        every_run = tuple(run for runs in tasks.values() for run in runs)
        steps.append(step(owner, "decoding:decode_participant", {"runs": every_run}, cost=10))
    summary = {
        "participant": plan.label,
        "steps": tuple(steps),
        "problems": tuple(plan.problems),
        "labels_on_disk": plan.labels_on_disk,
    }
    return [
        *steps,
        Step(owner, owner, "participant_report:report_participant", summary, needs="none"),
    ]


def init_participant_wf(study: StudyPlan, workspace: Workspace, n_cpus: int) -> Workflow:
    """Build the graph of everyone in ``study``: a workflow each, or batches of parcel series."""
    people = {
        plan.label: participant_steps(plan, study.features, workspace.settings)
        for plan in study.participants
    }
    workflow = Workflow("boldsift_participant_wf")
    if study.kind == "parcels":
        lists = list(people.values())
        size = min(MOST_PEOPLE_IN_A_NODE, math.ceil(len(lists) / (2 * n_cpus)))
        batches = (lists[start : start + size] for start in range(0, len(lists), size))
        parts = [batch_node(workspace, [s for steps in batch for s in steps]) for batch in batches]
    else:
        parts = [connected_workflow(f"sub-{k}_wf", workspace, steps) for k, steps in people.items()]
    workflow.add_nodes(parts)
    return workflow
