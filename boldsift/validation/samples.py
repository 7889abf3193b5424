"""What is predicted, and from what: the rows of a study and its families of features."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from boldsift.learners.ridge import code_classes

Kind = Literal["columns", "symmetric", "correlations", "ica"]


@dataclass(frozen=True, eq=False)
class Samples:
    """The rows of a study: people, or the blocks and trials of runs.

    Parameters
    ----------
    target : ndarray
        Each row's index into ``classes``, or its continuous outcome.
    classes : tuple of str
        The positive class first. Empty for a continuous outcome.
    groups : ndarray
        Rows with the same label (a family, a person or a run) stay on one side of every fold.
    runs : ndarray, optional
        With runs, targets are permuted within each one. Without, whole groups are exchanged.
    sites : ndarray of str, optional
    covariates : ndarray, shape (n_rows, n_covariates), optional
        Regressed out of the features, as fitted on the training rows.
    """

    target: np.ndarray
    classes: tuple[str, ...]
    groups: np.ndarray
    runs: np.ndarray | None = None
    sites: np.ndarray | None = None
    covariates: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.target)

    @property
    def n_scores(self) -> int:
        """A model gives one score a class; two classes share one, as does an outcome."""
        return len(self.classes) if len(self.classes) > 2 else 1

    def labels(self, targets: np.ndarray) -> np.ndarray:
        """Put targets as scikit-learn takes them: there, the second of two classes is positive."""
        return 1 - targets if len(self.classes) == 2 else targets

    def coded(self, targets: np.ndarray) -> np.ndarray:
        """The scores that a perfect model would give to targets, along a new last axis."""
        if self.classes:
            return code_classes(self.labels(targets), len(self.classes))
        return targets[..., None]


@dataclass(frozen=True, eq=False)
class Family:
    """One family of features, such as a voxel map or a connectivity matrix.

    Parameters
    ----------
    name : str
    values : ndarray, Path or tuple
        Rows x columns with NaN where missing, or the ``.npy`` file that holds them. For ``ica``,
        each row's files.
    kind : {"columns", "symmetric", "correlations", "ica"}
        Flattened symmetric matrices give their upper triangle, correlation matrices go to
        tangent space, and ``ica`` fits a group ICA.
    coordinates : ndarray, shape (n_columns, 3), optional
        Voxel indices, for the selectors that need geometry.
    regions : ndarray, shape (n_columns,), optional
        Atlas labels, 0 for none.
    standardise : bool
        Whether columns are scaled to unit variance, or only centred.
    default_sizes : tuple of int
        With no ``--selector``, the sizes of a Pearson selection. Empty keeps every column.
    """

    name: str
    values: np.ndarray | Path | tuple[tuple[Path, ...], ...]
    kind: Kind = "columns"
    coordinates: np.ndarray | None = None
    regions: np.ndarray | None = None
    standardise: bool = True
    default_sizes: tuple[int, ...] = ()

    def load(self) -> np.ndarray:
        """Give the values as an array whose first axis is the rows."""
        if isinstance(self.values, tuple):
            return np.fromiter(self.values, dtype=object)
        return np.load(self.values, mmap_mode="r") if isinstance(self.values, Path) else self.values


def numbered(labels: np.ndarray | None, n_rows: int) -> np.ndarray:
    """Number labels from 0; with none, every row is 0."""
    return np.zeros(n_rows, int) if labels is None else np.unique(labels, return_inverse=True)[1]
