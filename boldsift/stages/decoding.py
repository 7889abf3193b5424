"""Decoding within a person, with whole runs held out."""

import logging
from pathlib import Path

from boldsift.dataset.names import Entities, stem
from boldsift.dataset.records import PreparedRun
from boldsift.dataset.tables import write_table
from boldsift.errors import LeftOutError
from boldsift.parallel import thread_count, thread_map
from boldsift.progress import track
from boldsift.reports.sections import Outcome, Section, Table
from boldsift.stages.context import Context
from boldsift.stages.decoding_plan import plan_pool
from boldsift.stages.decoding_pool import pool_runs
from boldsift.stages.decoding_samples import store_samples
from boldsift.stages.decoding_summary import summarise

logger = logging.getLogger(__name__)


def _remove_earlier_results(folder: Path) -> None:
    """The folder holds one analysis: an earlier one's maps must not pass for part of this."""
    for path in (*folder.glob("*_statmap.nii.gz"), *folder.glob("*.tsv")):
        path.unlink()


def decode_participant(context: Context, runs: tuple[PreparedRun, ...]) -> Outcome:
    """Store each run's samples for the group level, and write ``sub-X/decoding``."""
    settings, label = context.settings, runs[0].entities["sub"]
    folder = context.output_dir / f"sub-{label}" / "decoding"
    arrays = {
        None: ("values",) if settings.selector else ("values", "whitened"),
        False: ("values",),
        True: ("whitened",),
    }[settings.decoding.whiten]
    stored, notices = store_samples(context, runs, "whitened" in arrays)
    if not stored:
        raise LeftOutError(" ".join(notices))
    try:
        pool = pool_runs(stored, {run.label: run.label for run in stored}, settings)
    except LeftOutError:
        _remove_earlier_results(folder)
        notices.append(
            "This person cannot be decoded alone, which needs two conditions that each occur in "
            "two runs. The samples are stored for the group level."
        )
        return Outcome(sections=[Section("Decoding", notices=notices)])

    plan = plan_pool(context, pool, "run", arrays)
    logger.info("Decoding sub-%s: %s", label, plan.announcement)
    # A fold's matrices are too small for BLAS threads, so the threads take a fold each.
    folds, step = [], thread_count()
    for first in track(range(0, plan.n_folds, step), f"Batches of folds of sub-{label}"):
        folds += thread_map(plan.fit_fold, range(plan.n_folds)[first : first + step])
    _remove_earlier_results(folder)

    def map_path(entities: Entities) -> Path:
        space = {"space": pool.space} if pool.space else {}
        return folder / f"{stem({'sub': label} | space | entities)}_statmap.nii.gz"

    outcome = summarise(settings, plan, folds, folder, map_path)
    outcome.sections[0].notices[:0] = notices
    for item in (item for section in outcome.sections for item in section.content):
        if isinstance(item, Table) and item.name != "scores":
            write_table(folder / f"{item.name}.tsv", item.rows)
    return outcome
