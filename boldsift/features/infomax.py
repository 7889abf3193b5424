"""Infomax: maximum-likelihood ICA with sources of density 1/cosh.

The optimiser is that of Picard: L-BFGS on relative updates, preconditioned with the Hessian of
independent sources. It is written out here to run in single precision, on blocks that stay in
the cache, and with a weight for each sample, which is how a bootstrap is drawn.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

_BLOCK_VALUES = 40_000
_MEMORY = 7
_LEAST_CURVATURE = 0.02
_HALVINGS = 8


class _Point(NamedTuple):
    unmixing: np.ndarray
    loss: float
    gradient: np.ndarray
    curvature: np.ndarray


def _evaluate(unmixing: np.ndarray, blocks: list[tuple[np.ndarray, np.ndarray]]) -> _Point:
    size = len(unmixing)
    single = unmixing.astype(np.float32)
    loss = -np.linalg.slogdet(unmixing)[1]
    gradient, curvature = -np.eye(size), np.zeros((size, size))
    for samples, weights in blocks:
        sources = single @ samples
        scores = np.tanh(sources)
        # log cosh y = |y| - log(1 + |tanh y|), which cannot overflow.
        work = np.abs(scores)
        work += 1
        np.log(work, out=work)
        work -= np.abs(sources)
        loss -= (work @ weights).sum(dtype=float)
        np.multiply(scores, weights, out=work)
        gradient += work @ sources.T
        work *= scores
        np.subtract(weights, work, out=work)
        sources *= sources
        curvature += work @ sources.T
    return _Point(unmixing, float(loss), gradient, curvature)


def _preconditioned(gradient: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """Solve with the Hessian, whose 2 x 2 blocks couple entries (i, j) and (j, i)."""
    lowest = (curvature + curvature.T - np.sqrt((curvature - curvature.T) ** 2 + 4)) / 2
    raised = curvature + np.maximum(_LEAST_CURVATURE - lowest, 0)
    step = (raised.T * gradient - gradient.T) / (raised * raised.T - 1)
    np.fill_diagonal(step, np.diag(gradient) / (np.diag(curvature) + 1))
    return step


def _direction(point: _Point, history: deque[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    direction = -point.gradient
    factors = []
    for step, change in reversed(history):
        factors.append(np.vdot(step, direction) / np.vdot(step, change))
        direction = direction - factors[-1] * change
    direction = _preconditioned(direction, point.curvature)
    for (step, change), factor in zip(history, reversed(factors), strict=True):
        direction += (factor - np.vdot(change, direction) / np.vdot(step, change)) * step
    return direction


def infomax(
    samples: np.ndarray,
    start: np.ndarray,
    weights: np.ndarray | None = None,
    tol: float = 1e-3,
    max_iter: int = 300,
) -> tuple[np.ndarray, int]:
    """Find the matrix that unmixes white signals.

    Parameters
    ----------
    samples : array of shape (n_signals, n_samples)
        Centred and white.
    start : array of shape (n_signals, n_signals)
    weights : array of shape (n_samples,), optional
        How often each sample counts.
    tol : float
        Stop when no entry of the relative gradient is larger.
    max_iter : int

    Returns
    -------
    unmixing : array of shape (n_signals, n_signals)
    n_iter : int
    """
    weights = np.ones(samples.shape[1]) if weights is None else weights
    weights = (weights / weights.sum()).astype(np.float32)
    width = max(_BLOCK_VALUES // len(samples), 256)
    blocks = [
        (np.array(samples[:, first : first + width], np.float32), weights[first : first + width])
        for first in range(0, samples.shape[1], width)
    ]
    point = _evaluate(start, blocks)
    history: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_MEMORY)
    for iteration in range(1, max_iter + 1):
        if np.abs(point.gradient).max() < tol:
            return point.unmixing, iteration
        step = _direction(point, history)
        # Far from the optimum the quadratic model asks for steps that would only be halved.
        step /= max(np.abs(step).max(), 1)
        for _ in range(_HALVINGS):
            trial = _evaluate(point.unmixing + step @ point.unmixing, blocks)
            if trial.loss < point.loss:
                change = trial.gradient - point.gradient
                if np.vdot(step, change) > 0:
                    history.append((step, change))
                point = trial
                break
            step = step / 2
        else:
            if not history:
                return point.unmixing, iteration
            history.clear()
    return point.unmixing, max_iter
