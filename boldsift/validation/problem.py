"""Everything that is settled before the first fit."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from boldsift.catalog.learners import LEARNERS
from boldsift.settings import Settings
from boldsift.validation.candidates import Candidates
from boldsift.validation.folds import Fold
from boldsift.validation.samples import Family, Samples

PRIMARY = "primary"


@dataclass(frozen=True, eq=False)
class Problem:
    """A planned cross-validation. Make one with :func:`boldsift.validation.plan_problem`."""

    samples: Samples
    families: tuple[Family, ...]
    procedures: dict[str, tuple[Candidates, ...]]
    """For each selector, what inner folds choose from in each family. The first is primary."""
    combine: Literal["blend", "choose"]
    controls: dict[str, np.ndarray | None]
    """Small tables without brain data, each scored on the same folds."""
    scheme: str
    folds: tuple[Fold, ...]
    permutations: int
    settings: Settings
    """Only the settings that fits read: the seed, ``[prediction]`` and ``[ica]``."""
    notices: tuple[str, ...] = ()
    announcement: str = ""
    """The number of fits, and an estimate of their time."""

    @property
    def primary(self) -> tuple[Candidates, ...]:
        """The procedure whose score is the one to report."""
        return next(iter(self.procedures.values()))

    @property
    def is_weighed(self) -> bool:
        """Whether inner folds weigh the families. Slow and one-class learners blend equally."""
        learner = LEARNERS[self.primary[0].learner]
        is_equal = self.combine == "blend" and (learner.slow or learner.one_class)
        return len(self.families) > 1 and not is_equal

    @property
    def is_pooled(self) -> bool:
        """Whether folds are too small for an AUC each, so that their scores must be pooled."""
        return self.scheme == "loo" and self.samples.runs is None
