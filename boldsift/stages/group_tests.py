"""One group test under a command's settings: running it, naming its files, and its words."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from boldsift.dataset.cohort import FeatureSet
from boldsift.dataset.files import write_json
from boldsift.dataset.names import sidecar_path, stem
from boldsift.inference.analysis import Enhancer, Inference, infer
from boldsift.inference.designs import Question
from boldsift.reports.sections import Section
from boldsift.settings import DEFAULT_PERMUTATIONS
from boldsift.stages.context import Context


@dataclass(frozen=True)
class GroupTest:
    """One question, under the settings of a command."""

    context: Context
    question: Question

    @property
    def symbol(self) -> str:
        """The statistic's letter."""
        return "t" if self.question.hypothesis.n_tested == 1 else "F"

    @property
    def n_permutations(self) -> int:
        """The number asked for, or the default."""
        asked = self.context.settings.permutations
        return DEFAULT_PERMUTATIONS if asked is None else asked

    @property
    def criterion(self) -> str:
        """What :meth:`significant` requires, in words."""
        kind = "family-wise p" if self.n_permutations else "FDR-adjusted p"
        return f"{kind} <= {self.context.settings.statistics.alpha:g}"

    def run(self, values: np.ndarray, enhancer: Enhancer | None = None) -> Inference:
        """Test every column."""
        settings = self.context.settings
        seed, coverage = settings.random_seed, settings.statistics.min_coverage
        hypothesis = self.question.hypothesis
        return infer(values, hypothesis, self.n_permutations, seed, enhancer, coverage)

    def significant(self, result: Inference) -> np.ndarray:
        """Mark the columns that survive the strictest correction that was made."""
        p = result.p_fwe if self.n_permutations else result.p_fdr
        return p <= self.context.settings.statistics.alpha

    def name(self, features: FeatureSet, **more: str) -> str:
        """Name an output. The feature's own ``stat`` becomes ``measure``, to make room."""
        entities = {
            ("measure" if key == "stat" else key): v for key, v in features.entities.items()
        }
        return stem(
            entities | ({"term": self.question.label} if self.question.label else {}) | more
        )

    def map_paths(
        self, features: FeatureSet, result: Inference, ending: str, **more: np.ndarray
    ) -> Mapping[Path, np.ndarray]:
        """Say where each unthresholded result goes, and describe the test beside its statistic."""
        results = {self.symbol: result.statistic, "effect": result.effect, "n": result.n}
        results |= {"pfdr": result.p_fdr, "pfwe": result.p_fwe} | more
        paths = {
            self.context.output_dir / "maps" / f"{self.name(features, stat=stat)}_{ending}": values
            for stat, values in results.items()
            if np.isfinite(values).any()
        }
        hypothesis = self.question.hypothesis
        description = {
            "Term": self.question.term,
            "Meaning": self.question.meaning,
            "AdjustedFor": self.question.adjusted_for,
            "Participants": len(hypothesis.tested),
            "DegreesOfFreedom": [hypothesis.n_tested, hypothesis.dof],
            "Permutations": self.n_permutations,
            "Settings": self.context.settings.statistics,
        }
        write_json(sidecar_path(next(iter(paths))), description)
        return paths

    def section(self, result: Inference, features: FeatureSet, units: str, method: str) -> Section:
        """Start a section with the model, the count of findings, and what was left out."""
        question, hypothesis = self.question, self.question.hypothesis
        options = self.context.settings.statistics
        found, n_tested = self.significant(result), result.tested.sum()
        adjusted = f", adjusted for {', '.join(question.adjusted_for)}" * bool(
            question.adjusted_for
        )
        text = (
            f"{len(hypothesis.tested)} participants{adjusted}; {question.meaning}. "
            f"{found.sum():,} of {n_tested:,} {units} have {self.criterion}"
        )
        if self.symbol == "t" and found.any():
            text += f" ({(found & (result.scores > 0)).sum():,} of them positive)"
        if self.n_permutations:
            n_discovered = (result.p_fdr <= options.alpha).sum()
            text += f", and {n_discovered:,} have FDR-adjusted p <= {options.alpha:g}"
        text += "."
        if n_untested := len(found) - n_tested:
            text += f" {n_untested:,} more do not vary, or too few people have them."
        section = Section("", [text], methods=self._methods(units, method))
        if not n_tested:
            section.notices.append(f"{features.name}: none of its {units} could be tested.")
        if not self.n_permutations:
            lost = "p values" if hypothesis.families is not None else "family-wise p values"
            section.notices.append(f"With --permutations 0, group statistics have no {lost}.")
        elif options.alpha < 1 / (self.n_permutations + 1):
            section.notices.append(
                f"With {self.n_permutations} permutations, nothing can reach {self.criterion}."
            )
        return section

    def _methods(self, units: str, method: str) -> str:
        hypothesis = self.question.hypothesis
        text = (
            f"Group effects on {units} were tested with a linear model, two-sided, and adjusted "
            "for the false discovery rate (Benjamini-Hochberg)."
        )
        if not self.n_permutations:
            return text
        shuffles = "sign flips" if self.question.is_mean else "permutations"
        shuffles += " of whole families" * (hypothesis.families is not None)
        shuffles += " within sites" * (hypothesis.sites is not None and not self.question.is_mean)
        return (
            f"{text} Family-wise error was controlled by {method}, over {self.n_permutations:,} "
            f"Freedman-Lane {shuffles}."
        )
