"""Make a learner from its name in the catalog and a user's arguments."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from boldsift.catalog.learners import LEARNERS
from boldsift.errors import UsageError


def build_learner(
    name: str, classify: bool, parameters: Mapping[str, Any], random_state: int
) -> Any:
    """An unfitted learner, seeded, and with its classes weighted if it can weight them.

    For a one-class learner, ``parameters`` holds the arguments of battery and filter together.
    """
    entry = LEARNERS[name]
    path = entry.classifier if classify else entry.regressor
    if path is None:
        target = "classes" if classify else "a continuous target"
        able = [
            other
            for other, candidate in LEARNERS.items()
            if (candidate.classifier if classify else candidate.regressor)
        ]
        raise UsageError(
            f"--estimator {name} cannot predict {target}. Use one of: {', '.join(able)}."
        )
    learner = resolve_name(path)()
    names = {key: key for key in learner.get_params(deep=False)}
    if entry.filter:
        learner.set_params(estimator=resolve_name(entry.filter)())
        names = {key: f"estimator__{key}" for key in learner.estimator.get_params()} | names
        del names["estimator"]
    if unknown := sorted(set(parameters) - set(names)):
        raise UsageError(
            f"[parameters.{name}] has no argument {', '.join(unknown)}. "
            f"Its arguments are: {', '.join(sorted(names))}."
        )
    defaults = {"class_weight": "balanced", "random_state": random_state} | entry.arguments
    given = defaults | dict(parameters)
    return learner.set_params(**{names[key]: given[key] for key in given if key in names})
