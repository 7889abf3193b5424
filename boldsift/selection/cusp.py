"""Rank columns by the fit of a cusp catastrophe model (Zarei 2015, section 2.2)."""

from collections.abc import Callable
from functools import partial
from numbers import Integral

import numpy as np
from sklearn.utils import check_scalar, gen_batches

from boldsift.parallel import thread_map
from boldsift.progress import track
from boldsift.selection.base import RankingSelector
from boldsift.selection.cusp_model import CuspModels, standardise
from boldsift.selection.targets import class_indicators, is_continuous

# Two coefficients each for alpha, beta and the state.
N_PARAMETERS = 6
BLOCK_VALUES = 40_000
BLOCKS_IN_A_ROUND = 16


class CuspSelector(RankingSelector):
    """Rank columns by the AIC of a cusp in which each is the bifurcation variable.

    The outcome is the model's state, and must have a density. With classes, the roles turn round:
    each column is the state, and the classes are the asymmetry variables.

    Parameters
    ----------
    n_features : int, optional
        Columns to keep. The default is a tenth, from 10 to 500, and at most half.
    asymmetry : int
        The column that is the asymmetry variable of every model. It is ranked too.

    Attributes
    ----------
    aic_ : ndarray, shape (n_columns,)
        Lower is better; infinite for a constant column. With classes, it is the AIC less that of
        the same column's cusp without the classes.
    """

    def __init__(self, n_features: int | None = None, asymmetry: int = -1) -> None:
        self.n_features = n_features
        self.asymmetry = asymmetry

    def _score(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        n_columns = X.shape[1]
        check_scalar(
            self.asymmetry, "asymmetry", Integral, min_val=-n_columns, max_val=n_columns - 1
        )
        judge: Callable[[np.ndarray], np.ndarray]
        if is_continuous(y):
            state = standardise(y)[np.newaxis]
            asymmetry = standardise(X[:, [self.asymmetry]])[np.newaxis]
            baseline = CuspModels(state, asymmetry, asymmetry[..., :0]).fit()[0]
            judge = partial(_bifurcation_aic, state, asymmetry, baseline)
        else:
            judge = partial(_class_aic, standardise(class_indicators(y))[np.newaxis])
        blocks = list(gen_batches(n_columns, max(BLOCK_VALUES // len(X), 1)))
        aics = []
        for part in track(list(gen_batches(len(blocks), BLOCKS_IN_A_ROUND)), "Fitting cusps"):
            aics += thread_map(lambda columns: judge(standardise(X[:, columns]).T), blocks[part])
        self.aic_ = np.where(np.ptp(X, axis=0) > 0, np.concatenate(aics), np.inf)
        return -self.aic_


def _bifurcation_aic(
    state: np.ndarray, asymmetry: np.ndarray, baseline: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Every column starts from the model without one, so none can end below it."""
    start = np.insert(baseline, -2, 0, axis=1).repeat(len(columns), axis=0)
    likelihood = CuspModels(state, asymmetry, columns[..., np.newaxis]).fit(start)[1]
    return 2 * (N_PARAMETERS - likelihood)


def _class_aic(indicators: np.ndarray, columns: np.ndarray) -> np.ndarray:
    nothing, n_indicators = indicators[..., :0], indicators.shape[2]
    plain, rows = CuspModels(columns, nothing, nothing), np.arange(len(columns))
    baseline, first_try = plain.fit()
    start = np.insert(baseline, [1] * n_indicators, 0, axis=1)
    parameters, with_classes = CuspModels(columns, indicators, nothing).fit(start)
    # A column that is nearly two-valued climbs for ever. The plain model takes the last turn, so
    # that the classes get no credit for the longer climb.
    second_try = plain.climb(np.delete(parameters, range(1, n_indicators + 1), axis=1), rows)[1]
    return 2 * (n_indicators - (with_classes - np.maximum(first_try, second_try)))
