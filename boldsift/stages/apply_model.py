"""Score a new cohort with a saved model, with or without its targets."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from boldsift.dataset.cohort import Cohort
from boldsift.dataset.tables import write_table
from boldsift.errors import UsageError
from boldsift.reports.sections import Outcome, Section, Table
from boldsift.reports.validation import score_figures, score_phrase
from boldsift.settings import DEFAULT_PERMUTATIONS
from boldsift.stages.context import Context
from boldsift.stages.prediction_inputs import samples_of
from boldsift.stages.saved_inputs import matching_values
from boldsift.validation.confounds import encode
from boldsift.validation.evaluation import COLUMNS, HeldOut, prediction_columns, score_rows
from boldsift.validation.folds import Fold
from boldsift.validation.model import Model
from boldsift.validation.permutations import permuted_targets
from boldsift.validation.problem import PRIMARY
from boldsift.validation.samples import Samples
from boldsift.validation.saved import load_model, read_description, reading
from boldsift.validation.scores import metric_names


def model_columns(folder: Path) -> dict[str, Any]:
    """Give the settings that name a saved model's columns of ``participants.tsv``."""
    about = read_description(folder)
    with reading(folder):
        names = {name: tuple(about[name]) for name in ("classes", "covariates")}
        return {"target": about["target"], "site": about["site"], **names}


def _site_notices(model: Model, sites: np.ndarray | None) -> list[str]:
    known = {site for member in model.members for site in member.preparation.adjustment.sites}
    unseen = ["unnamed"] if sites is None else sorted(set(sites.tolist()) - known)
    if not (known and unseen):
        return []
    return [
        f"The model never saw these sites: {', '.join(unseen)}. They are taken to be average and "
        "are not harmonised, so an offset of theirs can move predictions, though not their order."
    ]


def _labelled(cohort: Cohort, about: Mapping[str, Any]) -> np.ndarray:
    """Tell who has a target that the model can be scored on."""
    if cohort.target is None or cohort.target not in cohort.people:
        return np.zeros(len(cohort.people), bool)
    target, classes = cohort.people[cohort.target], about["classes"]
    known = target.dropna()
    fits = set(known) & set(classes) if classes else pd.api.types.is_numeric_dtype(target)
    if len(known) and not fits:
        raise UsageError(
            f"The model predicts {' or '.join(classes) or 'a number'}, which column "
            f"{cohort.target!r} of participants.tsv does not hold. Correct it, or change --target."
        )
    return (target.isin(classes) if classes else target.notna()).to_numpy()


def _score(context: Context, samples: Samples, scores: np.ndarray, section: Section) -> None:
    settings, partition = context.settings, np.zeros(len(samples), int)
    count = DEFAULT_PERMUTATIONS if settings.permutations is None else settings.permutations
    targets = permuted_targets(samples, [Fold(0, 0, partition)], count, settings.random_seed)
    fixed = np.broadcast_to(scores, (len(targets), *scores.shape))
    n_classes = len(samples.classes)
    held_out = HeldOut(n_classes, samples.groups, partition[None], fixed[:1], targets, fixed, 1.0)
    table = pd.DataFrame(score_rows({PRIMARY: held_out}), columns=COLUMNS)
    write_table(context.output_dir / "scores.tsv", table)
    phrase = score_phrase(table.iloc[0], metric_names(n_classes)[0])
    section.content += [
        f"On the {len(samples):,} people with a known target, it scores {phrase}.",
        Table("scores", "They hold only if none of these people trained the model.", table),
        *score_figures({PRIMARY: held_out}, samples.classes),
    ]


def apply_model(context: Context, cohort: Cohort) -> Outcome:
    """Predict everyone with the model of ``--apply-model``, and score it on known targets."""
    folder, people = context.settings.apply_model, cohort.people
    assert folder is not None
    model, about, inputs = load_model(folder)
    sites = np.asarray(people[cohort.site], str) if cohort.site else None
    with reading(folder):
        classes, n_trained = tuple(about["classes"]), about["n_people"]
        pairs = zip(about["inputs"], inputs, strict=True)
        values = [matching_values(cohort, facts, saved, folder) for facts, saved in pairs]
        covariates = encode(people, about["covariates"])
        scores = model.scores(values, sites, covariates)
    labelled = _labelled(cohort, about)
    observed = people[cohort.target].to_numpy() if labelled.any() else None
    columns = {"participant_id": people.index, "repeat": None, "fold": None, "observed": observed}
    scored = prediction_columns(classes, scores, model.deviations(values, sites, covariates))
    predictions = pd.DataFrame(columns | scored)
    write_table(context.output_dir / "predictions.tsv", predictions)

    methods = (
        f"A saved model of {about['target']}, trained on {n_trained:,} people, was applied "
        f"unchanged to {len(people):,} people."
    )
    section = Section("Saved model", [methods], _site_notices(model, sites), methods)
    if labelled.any() and people[cohort.target][labelled].nunique() > 1:
        _score(context, samples_of(cohort, people[labelled], classes), scores[labelled], section)
    else:
        section.notices.append("There are no scores, which need people with different targets.")
    listed = predictions.drop(columns=["repeat", "fold"])
    section.content.append(Table("predictions", "Each person's prediction.", listed))
    return Outcome(sections=[section])
