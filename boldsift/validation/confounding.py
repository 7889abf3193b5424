"""Whether confounds determine or follow the target, and whether the brain adds to them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from boldsift.errors import BadDataError


def check_sites(target: Sequence[Any] | np.ndarray, sites: Sequence[Any] | np.ndarray) -> None:
    """Refuse classes that can be read off the site."""
    classes_by_site = pd.Series(np.asarray(target)).groupby(np.asarray(sites)).nunique()
    if len(classes_by_site) > 1 and classes_by_site.max() == 1:
        raise BadDataError(
            "The site determines the class: in participants.tsv, no site has people of more than "
            "one class, so no model can tell the condition from the scanner. Add people so that "
            "at least one site has two classes."
        )


def check_covariates(coded: np.ndarray, design: np.ndarray, names: Sequence[str]) -> None:
    """Refuse a target that regressing out the ``design`` would remove in full."""
    left = _residuals(coded, design)[0]
    if np.linalg.norm(left) < 1e-6 * np.linalg.norm(coded - coded.mean(axis=0)):
        raise BadDataError(
            f"In participants.tsv, the target follows exactly from {', '.join(names)}, so nothing "
            "of it is left once that is regressed out. Name fewer --covariates."
        )


def _design(block: np.ndarray) -> np.ndarray:
    """Add ranks, so that a monotone effect need not be linear, and fill gaps with the mean."""
    frame = pd.DataFrame(block)
    frame = pd.concat([frame, frame.rank()], axis=1, ignore_index=True)
    return ((frame - frame.mean()) / frame.std()).fillna(0).to_numpy()


def _residuals(values: np.ndarray, design: np.ndarray) -> tuple[np.ndarray, int]:
    design = np.column_stack([np.ones(len(design)), design])
    slopes, _, rank, _ = np.linalg.lstsq(design, values, rcond=1e-9)
    return values - design @ slopes, int(rank)


def associations(blocks: Mapping[str, np.ndarray], coded: np.ndarray) -> dict[str, float]:
    """Test each confound against the coded target, by Pillai's trace; Bonferroni p-values."""
    from scipy.linalg import orth
    from scipy.stats import chi2

    target, p_values = orth(coded - coded.mean(axis=0), 1e-9), {}
    for name, block in blocks.items():
        basis = orth(_design(block)[:, block.shape[1] :], 1e-9)
        trace = (len(coded) - 1) * np.square(basis.T @ target).sum()
        p_values[name] = min(len(blocks) * chi2.sf(trace, basis.shape[1] * target.shape[1]), 1)
    return p_values


def added_value(
    confounds: np.ndarray, coded: np.ndarray, scores: np.ndarray, groups: np.ndarray
) -> tuple[float, float]:
    """The partial correlation of held-out scores with the target, given the confounds, and its p.

    The one-sided test sums over whole groups, and allows for training as the intervals do.
    """
    from scipy.stats import t as student

    from boldsift.validation.intervals import TRAINING_INFLATION

    design = _design(confounds)
    (target, rank), (brain, _) = _residuals(coded, design), _residuals(scores, design)
    products = np.bincount(np.unique(groups, return_inverse=True)[1], (target * brain).sum(axis=1))
    degrees, lengths = len(products) - rank - 1, np.linalg.norm(target) * np.linalg.norm(brain)
    if degrees < 1 or lengths <= 1e-9 * np.linalg.norm(coded) * np.linalg.norm(scores):
        return np.nan, np.nan
    error = products.std() * np.sqrt(TRAINING_INFLATION / degrees)
    return products.sum() / lengths, student.sf(products.mean() / error, degrees)
