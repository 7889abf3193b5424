"""The user's contrasts and conditions against a task's own, and the default contrasts."""

from boldsift.errors import UsageError
from boldsift.features.contrasts import (
    Contrast,
    against_baseline,
    against_others,
    parse_contrast,
    quoted,
)
from boldsift.features.design import DERIVATIVES
from boldsift.settings import Settings
from boldsift.stages.task_design import RunModel


def _base_condition(column: str, conditions: set[str], settings: Settings) -> str | None:
    """Find the condition behind a column such as ``face`` or ``face:response_time``."""
    options = settings.glm
    bases = ["", *(f":{name}" for name in DERIVATIVES[: options.derivatives])]
    modulators = ["", *(f":{name}" for name in options.modulators)]
    candidates = (column.removesuffix(first + last) for first in modulators for last in bases)
    return next((name for name in candidates if name in conditions), None)


def _asked_contrasts(settings: Settings, conditions: set[str]) -> list[Contrast]:
    """Give the user's contrasts that name at least one of a task's conditions."""
    contrasts = (parse_contrast(name, text) for name, text in settings.contrast.items())
    return [
        contrast
        for contrast in contrasts
        if any(_base_condition(column, conditions, settings) for column in contrast.conditions)
    ]


def check_contrasts(settings: Settings, conditions: dict[str, set[str]]) -> list[str]:
    """List the contrasts that cannot be read, or whose conditions no one task has."""
    problems = []
    for name, expression in settings.contrast.items():
        try:
            columns = sorted(parse_contrast(name, expression).conditions)
        except UsageError as error:
            problems.append(str(error))
            continue
        lacking = {
            task: [column for column in columns if not _base_condition(column, names, settings)]
            for task, names in conditions.items()
        }
        if not lacking:
            problems.append(f"The contrast {name!r} needs a run with events, and there is none.")
        elif all(lacking.values()):
            task = min(lacking, key=lambda task: len(lacking[task]))
            problems.append(
                f"The contrast {name!r} needs {', '.join(map(quoted, lacking[task]))}, which no "
                f"run of task-{task} has. Use its conditions: "
                f"{', '.join(map(quoted, sorted(conditions[task]))) or 'none'}."
            )
    return problems


def check_conditions(settings: Settings, conditions: dict[str, set[str]]) -> list[str]:
    """Give the problem with ``decoding.conditions``, if it names one that no task has."""
    named = set().union(*conditions.values())
    if not (settings.decode and (absent := sorted(set(settings.decoding.conditions) - named))):
        return []
    return [
        f"decoding.conditions names {', '.join(map(repr, absent))}, which no run has. "
        f"Choose from: {', '.join(sorted(named))}."
    ]


def glm_contrasts(
    settings: Settings, models: list[RunModel], notices: list[str]
) -> tuple[list[Contrast], bool]:
    """Choose the task's contrasts, and tell whether they are the user's."""
    conditions = {name for model in models for name in model.conditions}
    if asked := _asked_contrasts(settings, conditions):
        complete = []
        for contrast in asked:
            if all(_base_condition(name, conditions, settings) for name in contrast.conditions):
                complete.append(contrast)
            else:
                notices.append(
                    f"The contrast {contrast.name!r} is skipped: these runs have only "
                    f"{', '.join(sorted(conditions))}."
                )
        return complete, True
    if settings.contrast and conditions:
        notices.append("No --contrast names this task's conditions: it gets the defaults.")
    columns = {name for model in models for name in model.design.task}
    modulated = {f"{name}:{by}" for name in conditions for by in settings.glm.modulators}
    contrasts = against_baseline(sorted(conditions | (modulated & columns)))
    if len(conditions) > 1 and not any(model.has_rest for model in models):
        notices.append(
            "The events leave no rest, so effects against baseline are poorly determined. "
            "Contrasts between the conditions were added."
        )
        contrasts += [c for c in against_others(sorted(conditions)) if c.name not in conditions]
    return contrasts, False


def ica_contrasts(model: RunModel, settings: Settings) -> list[Contrast]:
    """Choose the time courses that a component may follow."""
    conditions = model.conditions
    if asked := _asked_contrasts(settings, set(conditions)):
        return [contrast for contrast in asked if len(contrast.rows) == 1]
    if len(conditions) == 1:
        return against_baseline(conditions)
    if not model.has_rest:
        return against_others(conditions)
    # A network that serves every condition follows none of them closely.
    mean = f"({' + '.join(map(quoted, conditions))})/{len(conditions)}"
    return [*against_baseline(conditions), parse_contrast("all conditions", mean)]
