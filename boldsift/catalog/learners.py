"""Every name that ``--estimator`` accepts."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class LearnerEntry:
    """A learner's classes, its fixed arguments, and the values that inner folds choose from."""

    classifier: str | None
    regressor: str | None
    arguments: dict[str, Any] = field(default_factory=dict)
    grid: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    slow: bool = False


LEARNERS = {
    "ridge": LearnerEntry(
        "boldsift.learners.ridge:DualRidgeClassifier", "boldsift.learners.ridge:DualRidge"
    ),
    "svm": LearnerEntry("sklearn.svm:SVC", "sklearn.svm:SVR", {"kernel": "linear"}),
}
