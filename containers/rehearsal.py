"""A short piece of work that calls every Numba kernel with the types that real work gives it."""

import sys
from pathlib import Path

import numpy as np

from bidsapp.main import main as boldsift
from boldsift.inference import Hypothesis, Subnetworks, Tfce, infer
from boldsift.learners.compression import CompressionNetwork
from boldsift.learners.logistic import BalancedLogistic
from boldsift.learners.svm_dual import solve_outcomes
from boldsift.networks.metrics import graph_metrics
from boldsift.selection.cusp import CuspSelector
from boldsift.selection.univariate import PearsonSelector
from boldsift.simulation import simulate_raw_study


def _participant_level(folder: Path) -> None:
    simulate_raw_study(folder / "bids", 1)
    # Linear keeps the steps, and so the kernels, in this process.
    (plugin := folder / "plugin.yml").write_text("plugin: Linear")
    words = [folder / "bids", folder / "out", "participant", "--participant-label", "01"]
    words += ["--use-plugin", plugin, "--resolution", "5"]
    words += ["--features", "connectivity", "graph", "reho", "laam"]
    if exit_code := boldsift([str(word) for word in words]):
        sys.exit(exit_code)


def _rarer_methods() -> None:
    values, groups = np.random.default_rng(0).normal(size=(24, 8)), np.arange(24) % 2
    graph_metrics(np.abs(np.corrcoef(values)), weighted=True)
    CuspSelector(2).fit(values, groups)
    CompressionNetwork().fit(values)
    solve_outcomes((values @ values.T)[None], values.T, np.ones(1))
    BalancedLogistic().fit(values, groups)
    for precision in (np.float32, np.float64):
        PearsonSelector(2).fit(values.astype(precision), groups)
    values[0, 0] = np.nan
    hypothesis = Hypothesis(groups[:, None].astype(float), np.ones((24, 1)))
    columns = np.arange(8)
    for enhancer in (Tfce((2, 2, 2), columns), Subnetworks(columns, columns + 1, 1.0)):
        infer(values, hypothesis, 10, enhancer=enhancer)


def rehearse(folder: Path) -> None:
    """Process one simulated person in ``folder``, then call what that does not reach."""
    _participant_level(folder)
    _rarer_methods()
