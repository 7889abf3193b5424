"""Every name that ``--estimator`` accepts."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class LearnerEntry:
    """A learner's classes, its fixed arguments, and the values that inner folds choose from.

    Attributes
    ----------
    grid
        The most regularised value comes first, and wins a tie.
    slow
        Too slow to tune or permute by default.
    linear
        An L2-penalised linear model, which collapses to weights.
    max_inputs
        It needs a selector before it that leaves no more columns than this.
    filter
        For a one-class learner, the filter that its battery trains on each class.
    """

    classifier: str | None
    regressor: str | None
    arguments: dict[str, Any] = field(default_factory=dict)
    grid: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    slow: bool = False
    linear: bool = False
    max_inputs: int | None = None
    filter: str | None = None

    @property
    def one_class(self) -> bool:
        """Whether it learns each class on its own."""
        return self.filter is not None


def _one_class(path: str, slow: bool = False) -> LearnerEntry:
    return LearnerEntry("boldsift.learners.battery:OneClassBattery", None, slow=slow, filter=path)


def _fuzzy(path: str) -> LearnerEntry:
    return LearnerEntry(None, f"boldsift.learners.fuzzy.{path}", slow=True, max_inputs=4)


_SVM = ("boldsift.learners.svm:BalancedSVC", "sklearn.svm:SVR")

LEARNERS = {
    "ridge": LearnerEntry(
        "boldsift.learners.ridge:DualRidgeClassifier",
        "boldsift.learners.ridge:DualRidge",
        linear=True,
    ),
    "svm": LearnerEntry(*_SVM, {"kernel": "linear"}, {"C": (0.001, 0.03, 1.0)}, linear=True),
    "svm-rbf": LearnerEntry(*_SVM, {"kernel": "rbf"}, {"C": (1.0, 10.0, 100.0)}),
    "svm-poly": LearnerEntry(*_SVM, {"kernel": "poly", "coef0": 1.0}, {"C": (0.1, 1.0, 10.0)}),
    "logistic": LearnerEntry(
        "sklearn.linear_model:LogisticRegression",
        None,
        {"max_iter": 1000},
        {"C": (0.001, 0.03, 1.0)},
        linear=True,
    ),
    "knn": LearnerEntry(
        "sklearn.neighbors:KNeighborsClassifier",
        "sklearn.neighbors:KNeighborsRegressor",
        grid={"n_neighbors": (5, 3, 1)},
    ),
    "naive-bayes": LearnerEntry("boldsift.learners.bayes:BalancedNaiveBayes", None),
    "tree": LearnerEntry(
        "sklearn.tree:DecisionTreeClassifier",
        "sklearn.tree:DecisionTreeRegressor",
        grid={"min_samples_leaf": (10, 5, 2)},
    ),
    "forest": LearnerEntry(
        "sklearn.ensemble:RandomForestClassifier",
        "sklearn.ensemble:RandomForestRegressor",
        {"max_features": "sqrt", "min_samples_leaf": 2},
        slow=True,
    ),
    "compression": _one_class("boldsift.learners.compression:CompressionNetwork", slow=True),
    "one-class-svm": _one_class("boldsift.learners.one_class:OneClassSVM"),
    "anfis": _fuzzy("anfis:ANFIS"),
    "wang-mendel": _fuzzy("wang_mendel:WangMendel"),
    "denfis": _fuzzy("denfis:DENFIS"),
    "hyfis": _fuzzy("hyfis:HyFIS"),
    "lateral-tuning": _fuzzy("lateral_tuning:LateralTuning"),
    "subtractive-clustering": _fuzzy("subtractive:SubtractiveClustering"),
}
