"""One linear model, fitted to every column of a people x columns matrix that may have gaps."""

from dataclasses import dataclass

import numpy as np

from boldsift.arrays import as_columns, as_labels

BLOCK = 2048
SMALLEST_RESIDUAL = 1e-7
_RANK_TOLERANCE = 1e-9
# Values that agree this closely differ only by their rounding to float32.
_ROUNDING = 4 * np.finfo(np.float32).eps


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """That some regressors explain nothing beyond the others.

    Attributes
    ----------
    tested
        People x regressors. One regressor gives a t test, and several an F test.
    nuisance
        People x regressors. If they span no constant, people's signs are flipped, not permuted.
    sites
        A label for each person. People are permuted only within a site.
    families
        A label for each person. Families are permuted, or flipped, whole.
    """

    tested: np.ndarray
    nuisance: np.ndarray
    sites: np.ndarray | None = None
    families: np.ndarray | None = None

    def __post_init__(self) -> None:
        n_people = len(as_columns(self.tested, "tested"))
        for name in ("tested", "nuisance"):
            regressors = as_columns(getattr(self, name), name, n_people).astype(float)
            if not np.isfinite(regressors).all():
                raise ValueError(f"{name} must be finite. Leave out the people who lack a value.")
            object.__setattr__(self, name, regressors)
        for name in ("sites", "families"):
            if (labels := getattr(self, name)) is not None:
                object.__setattr__(self, name, as_labels(labels, name, n_people))

    @property
    def n_tested(self) -> int:
        """The number of tested regressors."""
        return self.tested.shape[1]

    @property
    def dof(self) -> int:
        """The residual degrees of freedom when nobody is missing."""
        return len(self.tested) - orthonormal(self.nuisance).shape[1] - self.n_tested

    @property
    def is_estimable(self) -> bool:
        """Whether the tested regressors differ from each other and from the nuisance."""
        whole = orthonormal(np.hstack([self.nuisance, self.tested])).shape[1]
        return 0 < self.n_tested == whole - orthonormal(self.nuisance).shape[1]

    def bases(self) -> tuple[np.ndarray, np.ndarray]:
        """Give orthonormal bases of the nuisance, and of what the tested regressors add to it."""
        nuisance = orthonormal(self.nuisance)
        tested, triangle = np.linalg.qr(without(self.tested, nuisance))
        return nuisance, tested * np.sign(np.diag(triangle))


@dataclass(frozen=True, eq=False)
class LinearFit:
    """A fit to every column. Those that cannot be tested hold NaN."""

    effect: np.ndarray
    """The tested regressor's coefficient; NaN for an F test."""
    statistic: np.ndarray
    """t or F."""
    n: np.ndarray
    dof: np.ndarray
    residuals: np.ndarray
    """Columns x people: what the nuisance leaves, scaled to unit length; 0 where missing."""
    absent: np.ndarray
    """Columns x people: who is missing from the columns that were tested."""


def orthonormal(regressors: np.ndarray) -> np.ndarray:
    """Give an orthonormal basis of the columns' span, whatever their units."""
    lengths = np.linalg.norm(regressors, axis=0)
    basis, sizes, _ = np.linalg.svd(regressors[:, lengths > 0] / lengths[lengths > 0], False)
    return basis[:, sizes**2 > _RANK_TOLERANCE]


def without(regressors: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Remove an orthonormal basis from each column."""
    return regressors - basis @ (basis.T @ regressors)


def fit_hypothesis(values: np.ndarray, hypothesis: Hypothesis, min_coverage: float) -> LinearFit:
    """Fit each column on the people who have it.

    A column is tested if it varies, ``min_coverage`` of the people have it, and they hold at
    least half that share of the design's information on the tested regressors.
    """
    n_people, n_columns = values.shape
    nuisance, tested = hypothesis.bases()
    n_tested, unit = hypothesis.n_tested, tested[:, 0] @ hypothesis.tested[:, 0]
    effect, statistic = np.full((2, n_columns), np.nan)
    n, dof = np.zeros((2, n_columns), int)
    residuals = np.empty((n_columns, n_people), np.float32)
    absent = np.empty((n_columns, n_people), bool)
    for start in range(0, n_columns, BLOCK):
        block = slice(start, start + BLOCK)
        data = np.array(values[:, block].T, float, order="C")
        present = np.isfinite(data)
        data[~present] = 0
        inverse, rank, information = _information(present, nuisance, tested)
        betas = (inverse @ (data @ nuisance)[..., None])[..., 0]
        left = (data - betas @ nuisance.T) * present
        total = np.einsum("cp,cp->c", left, left)
        n[block] = present.sum(axis=1)
        dof[block] = n[block] - rank - n_tested
        usable = (
            (dof[block] > 0)
            & (n[block] >= min_coverage * n_people)
            & (np.linalg.eigvalsh(information)[:, 0] >= min_coverage / 2)
            & (total > _ROUNDING**2 * np.einsum("cp,cp->c", data, data))
        )
        columns = start + np.flatnonzero(usable)
        moments = (left @ tested)[usable]
        coefficients = np.linalg.solve(information[usable], moments[..., None])[..., 0]
        share = (coefficients * moments).sum(axis=1) / total[usable]
        ratio = share / np.maximum(1 - share, SMALLEST_RESIDUAL) * dof[columns] / n_tested
        if n_tested == 1:
            effect[columns] = coefficients[:, 0] / unit
            statistic[columns] = np.sign(coefficients[:, 0]) * np.sqrt(ratio)
        else:
            statistic[columns] = ratio
        residuals[block] = left / np.sqrt(np.where(usable, total, np.inf))[:, None]
        absent[block] = ~present & usable[:, None]
    return LinearFit(effect, statistic, n, dof, residuals, absent)


def _information(
    present: np.ndarray, nuisance: np.ndarray, tested: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Describe the design on each column's own people.

    Returns the pseudo-inverse and the rank of the nuisance's Gram matrix, and the Gram matrix of
    what the tested regressors add. Where nobody is missing, both matrices are identities.
    """
    split = nuisance.shape[1]
    inverse = np.tile(np.eye(split), (len(present), 1, 1))
    rank = np.full(len(present), split)
    information = np.tile(np.eye(tested.shape[1]), (len(present), 1, 1))
    if len(gaps := np.flatnonzero(~present.all(axis=1))):
        design = np.hstack([nuisance, tested])
        products = (design[:, :, None] * design[:, None]).reshape(len(design), -1)
        gram = (present[gaps] @ products).reshape(len(gaps), design.shape[1], -1)
        sizes, axes = np.linalg.eigh(gram[:, :split, :split])
        rank[gaps] = (sizes > _RANK_TOLERANCE).sum(axis=1)
        sizes[sizes <= _RANK_TOLERANCE] = np.inf
        inverse[gaps] = axes / sizes[:, None] @ axes.mT
        cross = gram[:, split:, :split]
        information[gaps] = gram[:, split:, split:] - cross @ inverse[gaps] @ cross.mT
    return inverse, rank, information
