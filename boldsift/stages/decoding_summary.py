"""From the folds of a decoding to its scores, predictions, maps and report, at either level."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from boldsift.dataset.images import save_image
from boldsift.dataset.names import Entities, safe_label
from boldsift.dataset.tables import write_table
from boldsift.dataset.volumes import Volume
from boldsift.reports import decoding as report
from boldsift.reports.sections import Outcome, Section
from boldsift.reports.validation import validation_sections
from boldsift.settings import Settings
from boldsift.stages.decoding_plan import MOTION_CONTROL, DecodingPlan
from boldsift.validation.evaluation import Evaluation, evaluate
from boldsift.validation.nested import FoldResult
from boldsift.validation.problem import PRIMARY
from boldsift.validation.searchlight import searchlight_hits

MapPath = Callable[[Entities], Path]


def activation_patterns(values: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Correlate each class's held-out score with each voxel: classes x voxels.

    Unlike a classifier's weights, this is zero where a voxel only cancels the noise of others.
    """
    values, scores = values - values.mean(axis=0), scores - scores.mean(axis=0)
    if scores.shape[1] == 1:
        scores = np.hstack([scores, -scores])
    lengths = np.outer(np.linalg.norm(scores, axis=0), np.linalg.norm(values, axis=0))
    return scores.T.astype(np.float32) @ values / np.where(lengths > 0, lengths, np.inf)


def _predictions(plan: DecodingPlan, evaluation: Evaluation) -> pd.DataFrame:
    scored = evaluation.predictions
    rows = plan.pool.rows.drop(columns=["condition", "group"]).iloc[scored["row"]]
    return pd.concat([rows.reset_index(drop=True), scored.drop(columns="row")], axis=1)


def _frames(plan: DecodingPlan, lag: float) -> np.ndarray:
    """Rows x frames x voxels."""
    values = np.load(plan.unwhitened[lag], mmap_mode="r")
    return values.reshape(len(values), plan.pool.n_frames, -1)


def _map_section(
    settings: Settings, plan: DecodingPlan, evaluation: Evaluation, map_path: MapPath
) -> Section:
    pool, classes = plan.pool, plan.problem.samples.classes
    family = max(evaluation.weights, key=evaluation.weights.__getitem__)
    lag = plan.lags[family]

    def saved(values: np.ndarray, **entities: str) -> Volume:
        volume = pool.volume(values)
        save_image(map_path(entities), volume)
        return volume

    scores = evaluation.models[PRIMARY].scores.mean(axis=0)
    patterns = activation_patterns(_frames(plan, lag).mean(axis=1), scores)
    maps = {
        name: saved(pattern, condition=safe_label(name), stat="pattern")
        for name, pattern in zip(classes, patterns, strict=True)
    }
    section = report.pattern_section(maps, lag, settings.atlas, pool.space)
    if family in evaluation.frequency:
        share = evaluation.frequency[family].reshape(pool.n_frames, -1).max(axis=0)
        section.content.append(report.selection_figure(saved(share, stat="frequency"), pool.space))
    return section


def _searchlight_section(
    settings: Settings, plan: DecodingPlan, folds: Sequence[FoldResult], map_path: MapPath
) -> Section:
    """Give each fold the lag that its own training rows chose."""
    assert settings.searchlight is not None
    pool, problem = plan.pool, plan.problem
    target = problem.samples.target
    splits: dict[float, list] = {}
    for fold, result in zip(problem.folds, folds, strict=True):
        if fold.repeat == 0:
            chosen = next(choice.family for choice in result.choices if choice.weight)
            splits.setdefault(plan.lags[chosen], []).append((fold.train, fold.test))
    shape = pool.mask, pool.grid.affine, settings.searchlight
    hits = sum(searchlight_hits(_frames(plan, lag), target, splits[lag], *shape) for lag in splits)
    volume = pool.volume(np.mean(hits / np.bincount(target), axis=1))
    save_image(map_path({"stat": "accuracy", "desc": "searchlight"}), volume)
    chance = 1 / len(problem.samples.classes)
    return report.searchlight_section(
        volume, chance, settings.searchlight, settings.atlas, pool.space
    )


def summarise(
    settings: Settings,
    plan: DecodingPlan,
    folds: Sequence[tuple[FoldResult, ...]],
    folder: Path,
    map_path: MapPath,
) -> Outcome:
    """Write the scores and predictions in ``folder``, and each map where ``map_path`` names it."""
    results, *of_curve = zip(*folds, strict=True)
    evaluation = evaluate(plan.problem, results)
    write_table(folder / "scores.tsv", evaluation.scores)
    write_table(folder / "predictions.tsv", _predictions(plan, evaluation))

    pool = plan.pool
    overview = report.samples_section(pool.rows, pool.runs[0].kind, int(pool.mask.sum()))
    overview.notices += plan.notices
    control = evaluation.row(MOTION_CONTROL, "balanced_accuracy")
    if control["p_value"] < 0.05:
        overview.notices.append(
            f"Head motion alone tells the conditions apart (balanced accuracy "
            f"{control['value']:.2f}, p = {control['p_value']:.3g}), so it may add to the score."
        )
    sections = [overview, *validation_sections(plan.problem, evaluation, title="Decoding")]
    if plan.curve is not None:
        sizes = evaluate(plan.curve, of_curve[0]).sizes
        sections.append(report.size_section(sizes, len(plan.curve.samples.classes)))
    sections.append(_map_section(settings, plan, evaluation, map_path))
    if settings.searchlight:
        sections.append(_searchlight_section(settings, plan, results, map_path))
    return Outcome(sections=sections)
