"""The group level: choose the people, plan the folds, run, and show the result."""

import logging
from pathlib import Path

from bidsapp.folders import work_folder
from bidsapp.running import conclude, problems_of, run_graph
from boldsift.dataset.people import PeopleTable
from boldsift.dataset.roster import Roster, has_question, read_roster
from boldsift.dataset.tables import read_table
from boldsift.errors import BadDataError, NothingSelectedError, UsageError
from boldsift.settings import Settings
from workflows.receipts import code_digest, load_outcome
from workflows.steps import Result, Workspace

logger = logging.getLogger("boldsift")
_PEOPLE_LISTED = 20


def _check_question(folder: Path, settings: Settings) -> None:
    if settings.classes and not (settings.target or settings.apply_model):
        raise UsageError("--classes names levels of the --target column. Give --target too.")
    if settings.decode and has_question(settings):
        raise UsageError(
            "--decode predicts conditions, not people. Run it apart from --target, --formula and "
            "--apply-model, under its own --name."
        )
    if settings.apply_model and settings.apply_model.resolve().is_relative_to(folder):
        raise UsageError(
            f"The results would replace the analysis that made {settings.apply_model}. Give this "
            "one its own --name."
        )


def _with_model_columns(settings: Settings, model: Path, table_path: Path) -> Settings:
    """Take a saved model's columns for those not given. A new cohort may have no target or site."""
    from boldsift.stages.apply_model import model_columns

    saved = model_columns(model)
    table = PeopleTable.read(table_path, ()) if table_path.exists() else None
    for name in ("target", "site"):
        if not (saved[name] and table and table.find(saved[name])):
            saved[name] = None
    given = settings.model_fields_set
    return settings.model_copy(update={k: v for k, v in saved.items() if v and k not in given})


def _check_people(roster: Roster, settings: Settings) -> None:
    cohort = roster.cohort
    left_out = roster.reasons[roster.reasons != ""]
    for person, reason in left_out.head(_PEOPLE_LISTED).items():
        logger.warning("Left out: %s: %s", person, reason)
    if len(left_out) > _PEOPLE_LISTED:
        logger.warning("...and %d more; --dry-run lists all.", len(left_out) - _PEOPLE_LISTED)
    logger.info("%d of %d people are included.", len(cohort.people), len(roster.reasons))
    if len(cohort.people) == 0 and (has_question(settings) or settings.decode):
        for notice in roster.notices:
            logger.warning(notice)
        raise NothingSelectedError("Nobody is left to analyse, for the reasons above.")


def _show_scores(path: Path) -> None:
    scores = read_table(path).fillna("n/a")
    for row in scores[scores["model"] == "primary"].itertuples():
        value, low, high, p = (
            cell if cell == "n/a" else f"{float(cell):.3g}"
            for cell in (row.value, row.ci_low, row.ci_high, row.p_value)
        )
        print(f"{row.metric}: {value} (95% interval {low} to {high}, p = {p})")


def run_group_level(bids_dir: Path, output_dir: Path, settings: Settings) -> int:
    """Run quality control, and statistics and prediction if there is a question to answer."""
    folder = output_dir / "group" / settings.name
    _check_question(folder, settings)
    if settings.apply_model:
        settings = _with_model_columns(
            settings, settings.apply_model, bids_dir / "participants.tsv"
        )
    roster, families = read_roster(bids_dir, output_dir, settings)
    if settings.dry_run:
        from bidsapp.dry_run import describe_group

        describe_group(roster, families, settings)
    _check_people(roster, settings)
    if has_question(settings) and not settings.apply_model:
        from bidsapp.group_checks import check_cohort

        features = [family.description for family in families]
        if problems := check_cohort(roster.cohort, features, settings):
            return conclude(problems)
    if settings.dry_run:
        return 0

    from workflows.group import GroupGraph

    workspace = Workspace(settings, folder, work_folder(output_dir, settings), code_digest())
    graph, n_folds = GroupGraph(roster, families, workspace), 0
    results: dict[str, Result] = {}
    if graph.plan:
        # Reading the plan needs these libraries here. Loaded first, every worker inherits them.
        graph.plan.load()
        results = run_graph(graph.init_planning_wf(), workspace, output_dir)
        if (receipt := results[graph.plan.name].receipt) is None:
            return conclude(problems_of(results.values())) or BadDataError.exit_code
        plan = load_outcome(receipt).value
        logger.info(plan.announcement)
        n_folds = plan.n_folds
    results = run_graph(graph.init_group_wf(n_folds), workspace, output_dir, shown_before=results)
    if (folder / "scores.tsv").exists():
        _show_scores(folder / "scores.tsv")
    print(f"Report: {folder / 'report.html'}")
    return conclude(problems_of(results.values()))
