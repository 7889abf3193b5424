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
    from_gram
        If only its grid's argument is set, it has a scorer in ``validation/gram_learners.py``.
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
    from_gram: bool = False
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


def _svm(costs: tuple[float, ...], kernel: str, **shape: float) -> LearnerEntry:
    return LearnerEntry(
        "boldsift.learners.svm:BalancedSVC",
        "sklearn.svm:SVR",
        {"kernel": kernel, **shape},
        {"C": costs},
        linear=kernel == "linear",
        from_gram=True,
    )


LEARNERS = {
    "ridge": LearnerEntry(
        "boldsift.learners.ridge:DualRidgeClassifier",
        "boldsift.learners.ridge:DualRidge",
        linear=True,
    ),
    "svm": _svm((0.001, 0.03, 1.0), "linear"),
    "svm-rbf": _svm((1.0, 10.0, 100.0), "rbf"),
    "svm-poly": _svm((0.1, 1.0, 10.0), "poly", coef0=1.0),
    "logistic": LearnerEntry(
        "boldsift.learners.logistic:BalancedLogistic",
        None,
        grid={"C": (0.001, 0.03, 1.0)},
        linear=True,
        from_gram=True,
    ),
    "knn": LearnerEntry(
        "sklearn.neighbors:KNeighborsClassifier",
        "sklearn.neighbors:KNeighborsRegressor",
        grid={"n_neighbors": (5, 3, 1)},
        from_gram=True,
    ),
    "naive-bayes": LearnerEntry("boldsift.learners.bayes:BalancedNaiveBayes", None),
    "tree": LearnerEntry(
        "sklearn.tree:DecisionTreeClassifier",
        "sklearn.tree:DecisionTreeRegressor",
        grid={"min_samples_leaf": (10, 5, 2)},
        slow=True,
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
