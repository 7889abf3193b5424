"""Maximum-likelihood fits of Cobb's cusp model, many at a time.

The density of ``z = w0 + w1 y`` is proportional to ``exp(alpha z + beta z**2 / 2 - z**4 / 4)``.
Those parameters run off to infinity for Gaussian data, which is what most voxels hold. So the
search uses the same family, written as::

    (A a) y + q y**2 / 2 + (B b) (cos(t) y**2 / 2 - sin(t) y) + k (sin(t) y**3 - cos(t) y**4 / 4)

where A holds the asymmetry variables and a constant, B holds the bifurcation variables, and
``tan(t)`` is the y at which z is 0. The parameters are ordered a, q, b, k, t. For a given t the log
likelihood is concave.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from boldsift.selection.quartic import quartic_likelihood

LARGEST_ANGLE = np.arctan(20)
# Without a ceiling, a state with few distinct values would have an unbounded likelihood.
QUARTIC_BOUNDS = (1e-6, 1e3)
MOST_STEPS = 200
SMALLEST_GAIN = 1e-4


def standardise(values: np.ndarray) -> np.ndarray:
    """Centre the columns and divide by their standard deviation with n - 1; constants become 0."""
    centred = np.subtract(values, values[0], dtype=float)
    centred -= centred.mean(axis=0)
    spread = centred.std(axis=0, ddof=1)
    return centred / np.where(spread > 0, spread, 1)


class CuspModels:
    """Models of the same shape, each with standardised variables of its own.

    Parameters
    ----------
    states : ndarray, shape (n_models or 1, n_samples)
    asymmetry, bifurcation : ndarray, shape (n_models or 1, n_samples, n_variables)
    """

    def __init__(self, states: np.ndarray, asymmetry: np.ndarray, bifurcation: np.ndarray) -> None:
        shape = (max(len(states), len(asymmetry), len(bifurcation)), states.shape[1])
        ones = np.ones((1, 1, 1))
        # The terms are those of a, q, b and k, and then those of b and k that go with the sine.
        parts = (ones, asymmetry, ones, bifurcation, ones, bifurcation, ones)
        widths = [part.shape[2] for part in parts]
        self.states = np.broadcast_to(states, shape)
        self.designs = np.concatenate(
            [np.broadcast_to(part, (*shape, part.shape[2])) for part in parts], axis=2
        )
        self.powers = np.repeat([1, 1, 2, 2, 4, 1, 3], widths)
        self.n_plain, self.n_turned = sum(widths[:3]), widths[3] + 1
        n_linear = self.n_plain + self.n_turned
        self.sources = np.r_[:n_linear, self.n_plain : n_linear]
        self.plain = np.repeat([1, 1, 0.5, 0, 0, 0, 0], widths)
        self.with_cosine = np.repeat([0, 0, 0, 0.5, -0.25, 0, 0], widths)
        self.with_sine = np.repeat([0, 0, 0, 0, 0, -1, 1], widths)
        self.lower = np.r_[np.full(n_linear - 1, -np.inf), QUARTIC_BOUNDS[0], -LARGEST_ANGLE]
        self.upper = np.r_[np.full(n_linear - 1, np.inf), QUARTIC_BOUNDS[1], LARGEST_ANGLE]

    def flat_start(self) -> np.ndarray:
        """A density of about unit variance that depends on no variable."""
        start = np.zeros((len(self.states), len(self.lower)))
        start[:, self.n_plain - 1], start[:, -2] = -0.4, 0.25
        return start

    def linear_start(self) -> np.ndarray:
        """The nearly Gaussian cusp that imitates a linear regression on all the variables."""
        n_asymmetry = self.n_plain - 1
        predictors = np.delete(self.designs[..., : len(self.lower) - 2], n_asymmetry, axis=2)
        slopes = np.linalg.pinv(predictors, rtol=1e-8) @ self.states[..., np.newaxis]
        residuals = self.states - (predictors @ slopes)[..., 0]
        precision = 1 / np.maximum(residuals.var(axis=1, keepdims=True), 1e-3)
        start = np.tile(self.lower, (len(self.states), 1))
        start[:, :-2] = np.insert(slopes[..., 0], n_asymmetry, -1, axis=1) * precision
        return start

    def evaluate(self, parameters: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """The log likelihood of some of the models, its gradient and its negated Hessian."""
        cosine, sine = np.cos(parameters[:, -1:]), np.sin(parameters[:, -1:])
        turned = self.with_cosine * cosine + self.with_sine * sine
        turning = self.with_sine * cosine - self.with_cosine * sine
        weights = parameters[:, self.sources]
        likelihood, slopes, information = quartic_likelihood(
            self.states[rows], self.designs[rows], self.powers, weights * (self.plain + turned)
        )
        belongs = np.eye(len(self.lower))[self.sources]
        jacobian = (self.plain + turned)[..., np.newaxis] * belongs
        jacobian[..., -1] = weights * turning
        curvature = jacobian.mT @ information @ jacobian
        mixed = (slopes * turning) @ belongs
        curvature[:, -1] -= mixed
        curvature[:, :, -1] -= mixed
        curvature[:, -1, -1] += (slopes * weights * turned).sum(axis=1)
        return likelihood, np.einsum("mt,mtp->mp", slopes, jacobian), curvature

    def climb(self, start: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Damped Newton steps within the bounds. Returns the parameters and log likelihoods."""
        parameters = start.copy()
        likelihood, gradient, curvature = self.evaluate(parameters, rows)
        damping = np.full(len(rows), 1e-3)
        active = np.arange(len(rows))
        for _ in range(MOST_STEPS):
            step = self._step(
                *(part[active] for part in (parameters, gradient, curvature, damping))
            )
            promising = np.einsum("mp,mp->m", step, gradient[active]) > SMALLEST_GAIN
            active, step = active[promising], step[promising]
            if not len(active):
                break
            trial = parameters[active] + step
            # The quartic's weight must stay positive, so it falls by a factor at a time.
            trial[:, -2] = np.maximum(trial[:, -2], parameters[active, -2] / 10)
            trial = np.clip(trial, self.lower, self.upper)
            outcome = self.evaluate(trial, rows[active])
            better = outcome[0] > likelihood[active]
            states = parameters, likelihood, gradient, curvature
            for state, new in zip(states, (trial, *outcome), strict=True):
                state[active[better]] = new[better]
            damping[active] = np.maximum(damping[active] * np.where(better, 0.2, 8), 1e-9)
        return parameters, likelihood

    def _step(
        self,
        parameters: np.ndarray,
        gradient: np.ndarray,
        curvature: np.ndarray,
        damping: np.ndarray,
    ) -> np.ndarray:
        held = np.where(gradient > 0, parameters >= self.upper, parameters <= self.lower)
        units = ~held / np.sqrt(np.abs(np.diagonal(curvature, axis1=1, axis2=2)) + 1)
        values, vectors = np.linalg.eigh(curvature * units[:, None] * units[..., None])
        # Absolute curvatures lead uphill from a saddle too.
        along = np.einsum("mp,mpk->mk", gradient * units, vectors)
        return units * np.einsum("mpk,mk->mp", vectors, along / (np.abs(values) + damping[:, None]))

    def fit(self, start: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each model's parameters and log likelihood.

        The likelihood can have a second peak, where the bifurcation variable shifts the mean. It
        is climbed too for the models whose linear regression beats the first peak.
        """
        rows = np.arange(len(self.states))
        parameters, likelihood = self.climb(self.flat_start() if start is None else start, rows)
        linear = self.linear_start()
        rows = rows[self.evaluate(linear, rows)[0] > likelihood]
        parameters[rows], likelihood[rows] = self.climb(linear[rows], rows)
        return parameters, likelihood


@dataclass(frozen=True)
class CuspFit:
    """A fitted cusp. Each array starts with its intercept, and is in the variables' own units.

    The log likelihood is that of the standardised state, as in R's cusp package. Negating
    ``alpha`` and ``w`` together gives the same model; here ``w[1]`` is positive.
    """

    alpha: np.ndarray
    beta: np.ndarray
    w: np.ndarray
    log_likelihood: float

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return 2 * (len(self.alpha) + len(self.beta) + len(self.w) - self.log_likelihood)


def fit_cusp(state: ArrayLike, asymmetry: ArrayLike, bifurcation: ArrayLike) -> CuspFit:
    """Fit one cusp model by maximum likelihood.

    Parameters
    ----------
    state : array-like, shape (n_samples,)
    asymmetry, bifurcation : array-like, shape (n_samples,) or (n_samples, n_variables)
        The variables of alpha and of beta. An intercept is added to each.
    """
    y = np.asarray(state, dtype=float).reshape(-1, 1)
    A, B = (np.asarray(part, dtype=float).reshape(len(y), -1) for part in (asymmetry, bifurcation))
    variables = np.hstack([y, A, B])
    if not (np.isfinite(variables).all() and np.ptp(variables, axis=0).all()):
        raise ValueError("Every variable of a cusp model must be finite and must vary.")
    models = CuspModels(standardise(y).T, standardise(A)[np.newaxis], standardise(B)[np.newaxis])
    (parameters,), (likelihood,) = models.fit()
    a, (q,), b, (k, angle) = np.split(parameters, np.cumsum([A.shape[1] + 1, 1, B.shape[1]]))
    centre, quartic = np.tan(angle), k * np.cos(angle)
    scale = quartic**0.25
    alpha = np.r_[a[0] + q * centre + 2 * quartic * centre**3, a[1:]] / scale
    beta = np.r_[q + 3 * quartic * centre**2, b * np.cos(angle)] / scale**2
    return CuspFit(
        _in_own_units(alpha, A),
        _in_own_units(beta, B),
        _in_own_units(np.array([-centre * scale, scale]), y),
        float(likelihood),
    )


def _in_own_units(coefficients: np.ndarray, variables: np.ndarray) -> np.ndarray:
    slopes = coefficients[1:] / variables.std(axis=0, ddof=1)
    return np.r_[coefficients[0] - slopes @ variables.mean(axis=0), slopes]
