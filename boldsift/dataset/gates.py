"""The quality gates: which stored runs the group level may use."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from boldsift.dataset.stored import Place, RunRecord
from boldsift.settings import QualityOptions


def _most_uncovered(records: Sequence[RunRecord], options: QualityOptions) -> float:
    """Judge coverage against the usual run, so that a study of slabs keeps its people."""
    measured = [record.metrics for record in records if "uncovered_regions" in record.metrics]
    if not measured:
        return np.inf
    counts = [metrics["uncovered_regions"] for metrics in measured]
    usual, n_regions = np.median(counts), np.median([m["n_regions"] for m in measured])
    limit = usual + options.max_uncovered_share * (n_regions - usual)
    return float(min(limit, np.percentile(counts, options.uncovered_percentile or 100)))


def _failed_gate(record: RunRecord, options: QualityOptions, most_uncovered: float) -> str | None:
    if record.source is None:
        return record.left_out
    shift, turn, uncovered, n_regions = (
        record.metrics.get(name) or 0
        for name in ("max_translation", "max_rotation", "uncovered_regions", "n_regions")
    )
    if shift > options.max_translation:
        return f"head motion of {shift:.1f} mm is over {options.max_translation:g} mm"
    if turn > options.max_rotation:
        return f"head motion of {turn:.1f} degrees is over {options.max_rotation:g} degrees"
    if uncovered > most_uncovered:
        return f"poor coverage: {uncovered} of {n_regions} atlas regions are under half covered"
    return None


def apply_gates(records: Sequence[RunRecord], options: QualityOptions) -> dict[Place, str | None]:
    """Say why each run is left out, if it is. A gate whose measure a run lacks is passed."""
    by_task = defaultdict(list)
    for record in records:
        by_task[record.entities.get("task")].append(record)
    reasons: dict[Place, str | None] = {}
    for own in by_task.values():
        limit = _most_uncovered(own, options)
        reasons |= {record.place: _failed_gate(record, options, limit) for record in own}
    return reasons
