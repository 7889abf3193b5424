"""The likelihood of densities whose logarithm is a quartic, of which the cusp is one."""

import numba
import numpy as np

# The integral stops where the density has fallen to exp(-DEPTH) of its peak.
DEPTH = 30.0
N_MOMENTS = 9

kernel = numba.njit(cache=True, nogil=True, error_model="numpy")


@kernel
def _modes(alpha: float, beta: float) -> tuple[float, float, float]:
    """For alpha >= 0: the main peak, the lesser peak and the trough; -inf if there is one peak."""
    radius = max(np.sqrt(abs(beta) / 3), 1e-6)
    ratio = alpha / (2 * radius**3)
    if beta <= 0:
        return 2 * radius * np.sinh(np.arcsinh(ratio) / 3), -np.inf, -np.inf
    if ratio >= 1:
        return 2 * radius * np.cosh(np.arccosh(ratio) / 3), -np.inf, -np.inf
    angle = np.arccos(ratio) / 3
    main, lesser = 2 * radius * np.cos(angle), 2 * radius * np.cos(angle + 2 * np.pi / 3)
    return main, lesser, -main - lesser


@kernel
def _integrate(polynomial: np.ndarray, moments: np.ndarray) -> float:
    """The log integral of exp(sum of polynomial[k] y**k). Fills in the moments of y."""
    centre = -polynomial[3] / (4 * polynomial[4])
    scale = np.sqrt(np.sqrt(-4 * polynomial[4]))
    alpha = (polynomial[1] + 2 * centre * (polynomial[2] + centre * polynomial[3])) / scale
    beta = (2 * polynomial[2] + 3 * centre * polynomial[3]) / scale**2
    if not abs(alpha) + abs(beta) < 1e9:
        return np.inf
    main, lesser, trough = _modes(abs(alpha), beta)
    # For so smooth a density, the trapezoid rule is good to 1e-7 at one point to a deviation.
    step = 0.9 / np.sqrt(3 * main**2 - beta + 8)
    trough_index = np.floor((trough - main) / step)
    lesser_index = min(np.floor((lesser - main) / step), trough_index)
    stride = (step if alpha >= 0 else -step) / scale
    summit = centre + main / step * stride
    peak = 0.0
    moments[:] = 0
    # Four walks on one lattice: outwards and inwards from each peak.
    for index, last, direction in (
        (0.0, np.inf, 1.0),
        (-1.0, trough_index + 1, -1.0),
        (lesser_index + 1, trough_index, 1.0),
        (lesser_index, -np.inf, -1.0),
    ):
        while np.isfinite(index) and (last - index) * direction >= 0:
            y = summit + index * stride
            height = y * (
                polynomial[1] + y * (polynomial[2] + y * (polynomial[3] + y * polynomial[4]))
            )
            if moments[0] == 0:
                peak = height
            if not height > peak - DEPTH:
                break
            term = np.exp(height - peak)
            for order in range(N_MOMENTS):
                moments[order] += term
                term *= y
            index += direction
    total = moments[0]
    for order in range(N_MOMENTS):
        moments[order] /= total
    return peak + np.log(total * step / scale)


@kernel
def _accumulate(
    states: np.ndarray,
    designs: np.ndarray,
    powers: np.ndarray,
    coefficients: np.ndarray,
    likelihood: np.ndarray,
    gradient: np.ndarray,
    information: np.ndarray,
) -> None:
    polynomial, moments, observed = np.zeros(5), np.zeros(N_MOMENTS), np.ones(5)
    for model in range(len(states)):
        for sample in range(states.shape[1]):
            row = designs[model, sample]
            polynomial[:] = 0
            for term in range(len(powers)):
                polynomial[powers[term]] += coefficients[model, term] * row[term]
            likelihood[model] -= _integrate(polynomial, moments)
            for power in range(1, 5):
                observed[power] = observed[power - 1] * states[model, sample]
                likelihood[model] += polynomial[power] * observed[power]
            for term in range(len(powers)):
                power = powers[term]
                gradient[model, term] += row[term] * (observed[power] - moments[power])
                for other in range(len(powers)):
                    partner = powers[other]
                    covariance = moments[power + partner] - moments[power] * moments[partner]
                    information[model, term, other] += row[term] * row[other] * covariance


def quartic_likelihood(
    states: np.ndarray, designs: np.ndarray, powers: np.ndarray, coefficients: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The log likelihood of several models, with its gradient and its negated Hessian.

    A sample's log density is the sum over terms of ``coefficient * design * state**power``, less
    what normalises it. The coefficient of the fourth power must be negative.

    Parameters
    ----------
    states : ndarray, shape (n_models, n_samples)
    designs : ndarray, shape (n_models, n_samples, n_terms)
    powers : ndarray of int, shape (n_terms,)
        From 1 to 4.
    coefficients : ndarray, shape (n_models, n_terms)
    """
    n_models, n_terms = coefficients.shape
    sums = np.zeros(n_models), np.zeros((n_models, n_terms)), np.zeros((n_models, n_terms, n_terms))
    states, designs, coefficients = (
        np.require(array, float, ["C", "W"]) for array in (states, designs, coefficients)
    )
    _accumulate(states, designs, powers, coefficients, *sums)
    return sums
