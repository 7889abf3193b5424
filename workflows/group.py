"""The group level's graph.

gather each family ─┬─ plan ─ fold 1, fold 2... ─ summary ─┬─ report
                    └─ statistics, group ICA ──────────────┤
quality control ───────────────────────────────────────────┘

The number of folds depends on the plan, so the graph up to the plan runs first, on its own.
"""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from nipype.pipeline.engine import Workflow

from boldsift.dataset.cohort import FeatureSet
from boldsift.dataset.families import Family
from boldsift.dataset.roster import Roster
from boldsift.dataset.sizes import cohort_memory_gb
from workflows.nodes import connected_workflow
from workflows.steps import Step, Workspace

_PREDICTION = "prediction:plan_prediction", "prediction:fit_fold", "prediction:summarise_prediction"
_DECODING = (
    "group_decoding:plan_decoding",
    "group_decoding:fit_fold",
    "group_decoding:summarise_decoding",
)


class GroupGraph:
    """Builds the two workflows of a group analysis from one set of steps."""

    def __init__(self, roster: Roster, families: Sequence[Family], workspace: Workspace) -> None:
        self.roster, self.workspace = roster, workspace
        settings, people = workspace.settings, roster.cohort.people.index
        memory_gb = cohort_memory_gb(len(people), families)
        self._step = partial(Step, f"group-{settings.name}", memory_gb=memory_gb)
        self._plan, self._fold, self._summary = _DECODING if settings.decode else _PREDICTION
        self._gathered = {
            self._step(
                family.description.name,
                "gathering:gather_features",
                {
                    "features": family.description,
                    "people": tuple(map(family.weighted_paths, people)),
                },
            ): family.description
            for family in families
        }
        features = {"cohort": roster.cohort, "features": tuple(self._gathered)}
        self._cohort = self._step("group", "gathering:join_features", features)
        self.plan: Step | None = None
        if settings.decode or (settings.target and not settings.apply_model):
            self.plan = self._step("group", self._plan, {"cohort": self._cohort})

    def init_planning_wf(self) -> Workflow:
        """Build the graph that ends in the plan of the folds."""
        steps = [*self._gathered, self._cohort, *filter(None, [self.plan])]
        return connected_workflow("boldsift_planning_wf", self.workspace, steps)

    def init_group_wf(self, n_folds: int) -> Workflow:
        """Build the whole graph, with one node for each outer fold and all its permutations."""
        quality = self._step("group", "group_quality:assess_quality", {"roster": self.roster})
        steps = [*self._gathered, self._cohort, *self._prediction(n_folds), quality]
        steps += [
            self._step(features.name, stage, {"cohort": self.roster.cohort, "features": gathered})
            for gathered, features in self._gathered.items()
            for stage in self._analyses(features)
        ]
        reasons = self.roster.reasons
        people = pd.DataFrame({"included": reasons == "", "reason": reasons}).reset_index()
        summary = {"people": people, "steps": tuple(steps)}
        report = self._step("group", "group_report:report_group", summary, needs="none")
        return connected_workflow("boldsift_group_wf", self.workspace, [*steps, report])

    def _prediction(self, n_folds: int) -> list[Step]:
        if self.workspace.settings.apply_model:
            return [self._step("group", "apply_model:apply_model", {"cohort": self._cohort})]
        if self.plan is None:
            return []
        folds = tuple(
            self._step(f"fold-{index + 1}", self._fold, {"plan": self.plan, "index": index})
            for index in range(n_folds)
        )
        summary = self._step("group", self._summary, {"plan": self.plan, "folds": folds})
        return [self.plan, *folds, summary]

    def _analyses(self, features: FeatureSet) -> list[str]:
        settings, stages = self.workspace.settings, []
        if features.all_entities.get("stat") == "pearsoncorrelation" and features.kind == "matrix":
            stages.append("group_quality:relate_motion")
        if settings.apply_model or settings.decode:
            return stages
        if features.feature == "ica":
            stages.append("group_ica:group_ica")
        elif settings.target or settings.formula or features.feature == "glm":
            stages.append("statistics:group_statistics")
        return stages
