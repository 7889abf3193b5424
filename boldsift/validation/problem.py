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

    def blending(self, procedure: tuple[Candidates, ...]) -> Literal["blend", "choose", "equal"]:
        """How a procedure's families are combined. Equal weights need no inner folds.

        They are used where inner folds would be too slow, or would need the patients that a
        one-class learner must not see.
        """
        learner = LEARNERS[procedure[0].learner]
        if len(procedure) == 1 or (self.combine == "blend" and (learner.slow or learner.one_class)):
            return "equal"
        return self.combine

    def needs_stand_in(self, procedure: tuple[Candidates, ...]) -> bool:
        """Whether another model must weigh the families, as a selector has seen the inner folds."""
        return self.blending(procedure) == "blend" and any(c.selects_once for c in procedure)

    @property
    def is_pooled(self) -> bool:
        """Whether folds are too small for an AUC each, so that their scores must be pooled."""
        return self.scheme == "loo" and self.samples.runs is None
