"""Random time courses: slow fluctuations, regions that share them, and head motion."""

import numpy as np

BAND = (0.012, 0.09)


def slow_signals(random: np.random.Generator, n_times: int, step: float, n: int) -> np.ndarray:
    """Draw times x ``n`` independent signals of unit variance, in the resting band."""
    if n_times < 2:
        raise ValueError("A simulated run must last at least two volumes.")
    # Drawn over a longer stretch, so that the run's end does not wrap round to its start.
    length = 2 * max(n_times, int(100 / step))
    frequencies = np.fft.rfftfreq(length, step)
    in_band = np.flatnonzero((frequencies >= BAND[0]) & (frequencies <= BAND[1]))
    spectrum = np.zeros((n, len(frequencies)), np.complex64)
    spectrum[:, in_band] = random.standard_normal((n, len(in_band), 2)) @ [1, 1j]
    signals = np.fft.irfft(spectrum, length)[:, :n_times].T
    return (signals / signals.std(axis=0)).astype(np.float32)


def pulled_towards(signal: np.ndarray, other: np.ndarray, strength: float) -> np.ndarray:
    """Correlate one unit signal with another, keeping its variance. Strength 1 gives r = 0.89."""
    return (signal + 2 * strength * other) / np.hypot(1, 2 * strength)


def region_signals(
    random: np.random.Generator,
    n_times: int,
    step: float,
    networks: tuple[str, ...],
    linked: tuple[str, str],
    link_strength: float,
    site: int,
) -> np.ndarray:
    """Draw times x regions signals, of which each network's regions share a part.

    The ``linked`` networks follow each other, and their regions follow them more closely.
    """
    names = sorted(set(networks))
    shared = slow_signals(random, n_times, step, len(names))
    leader, follower = (names.index(name) for name in linked)
    shared[:, follower] = pulled_towards(shared[:, follower], shared[:, leader], link_strength)
    own = slow_signals(random, n_times, step, len(networks))
    # People differ in how tight their networks are, and so do sites.
    share = random.uniform(0.45, 0.55) + 0.1 * np.sin(2 * site)
    share = share + 0.3 * np.tanh(link_strength) * np.isin(networks, linked)
    membership = [names.index(name) for name in networks]
    return (np.sqrt(share) * shared[:, membership] + np.sqrt(1 - share) * own).astype(np.float32)


def head_motion(random: np.random.Generator, n_volumes: int, size: float = 1.0) -> np.ndarray:
    """Draw volumes x 6 shifts (mm) and turns (radians): a slow wander, tremor and one jerk."""
    wander = np.cumsum(random.standard_normal((n_volumes, 6)), axis=0) * 0.3 / np.sqrt(n_volumes)
    motion = wander + 0.008 * random.standard_normal((n_volumes, 6))
    motion[random.integers(n_volumes // 4, n_volumes) :] += random.normal(0, 0.12, 6)
    return size * random.uniform(0.6, 1.4) * (motion - motion[0]) / [1, 1, 1, 50, 50, 50]
