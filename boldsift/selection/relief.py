"""RELIEF: a column is good if near samples differ in it when their targets differ."""

from numbers import Integral

import numpy as np
from scipy import sparse
from sklearn.utils import check_scalar, gen_batches

from boldsift.selection.base import RankingSelector
from boldsift.selection.targets import class_codes, is_continuous

BLOCK = 1024


class ReliefSelector(RankingSelector):
    """Rank columns by RELIEF, with Euclidean neighbours and squared differences.

    Columns are scaled by their range. With classes, a column gains its differences to each
    sample's nearest misses, weighted by their classes' shares, and loses those to its nearest
    hits. With a continuous outcome, a neighbour is a miss to the degree that its outcome differs
    (RReliefF).

    Parameters
    ----------
    n_features : int, optional
        Columns to keep. The default is a tenth, from 10 to 500, and at most half.
    n_neighbors : int
        Neighbours of a sample, in each class. 1 gives the original algorithm.
    """

    def __init__(self, n_features: int | None = None, n_neighbors: int = 10) -> None:
        self.n_features = n_features
        self.n_neighbors = n_neighbors

    def _score(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1)
        ranges = np.ptp(X, axis=0)
        scaled = X - X.mean(axis=0, dtype=float)
        scaled /= np.where(ranges > 0, ranges, np.inf)
        if is_continuous(y):
            weights = _outcome_weights(scaled, y.astype(float), self.n_neighbors)
        else:
            weights = _class_weights(scaled, class_codes(y), self.n_neighbors)
        # A weighted sum of squared differences is a quadratic form in the graph's Laplacian.
        symmetric = weights + weights.T
        laplacian = (sparse.diags_array(symmetric.sum(axis=1)) - symmetric).tocsr()
        blocks = (scaled[:, columns] for columns in gen_batches(X.shape[1], BLOCK))
        return np.concatenate([np.einsum("ij,ij->j", part, laplacian @ part) for part in blocks])

    def _rank(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        # A constant column scores 0, which would beat the many that score just below it.
        return np.lexsort((-self.scores_, np.ptp(X, axis=0) == 0))


def _neighbours(X: np.ndarray, codes: np.ndarray, n_neighbors: int) -> sparse.coo_array:
    """Links from each sample to its nearest in each class, with weights that sum to 1 there."""
    lengths = np.einsum("ij,ij->i", X, X)
    links = []
    for rows in gen_batches(len(X), BLOCK):
        samples = np.arange(len(X))[rows]
        distances = lengths - 2 * (X[rows] @ X.T)
        distances[np.arange(len(samples)), samples] = np.inf
        for code in range(codes.max() + 1):
            members = np.flatnonzero(codes == code)
            count = min(n_neighbors, len(members))
            nearest = members[np.argpartition(distances[:, members], count - 1, axis=1)[:, :count]]
            is_other = nearest != samples[:, np.newaxis]
            shares = is_other / np.maximum(is_other.sum(axis=1, keepdims=True), 1)
            links.append((shares.ravel(), samples.repeat(count), nearest.ravel()))
    shares, sources, targets = (np.concatenate(part) for part in zip(*links, strict=True))
    return sparse.coo_array((shares / len(X), (sources, targets)), shape=(len(X), len(X)))


def _class_weights(X: np.ndarray, codes: np.ndarray, n_neighbors: int) -> sparse.coo_array:
    links = _neighbours(X, codes, n_neighbors)
    priors = np.bincount(codes) / len(codes)
    own, other = codes[links.row], codes[links.col]
    links.data *= np.where(own == other, -1, priors[other] / (1 - priors[own]))
    return links


def _outcome_weights(X: np.ndarray, y: np.ndarray, n_neighbors: int) -> sparse.coo_array:
    links = _neighbours(X, np.zeros(len(X), int), n_neighbors)
    differences = np.abs(y[links.row] - y[links.col]) / np.ptp(y)
    misses, hits = links.data * differences, links.data * (1 - differences)
    links.data = misses / (misses.sum() or 1) - hits / (hits.sum() or 1)
    return links
