"""Finding the volumes at a run's start that were taken before magnetisation had settled."""

from collections.abc import Sequence

import numpy as np

VOLUMES_EXAMINED = 40
_OUTLYING_Z = 3.5
_SMALLEST_CHANGE = 0.01


def count_non_steady(volumes: Sequence[np.ndarray]) -> int:
    """Count the leading volumes whose mean is an outlier among the run's first volumes.

    An outlier is 3.5 robust standard deviations from the median, and also 1% from it: in a very
    quiet run, drift alone would pass the first test.
    """
    means = np.array([volume.mean() for volume in volumes[:VOLUMES_EXAMINED]])
    level = np.median(means)
    distances = np.abs(means - level)
    limit = max(_OUTLYING_Z * 1.4826 * np.median(distances), _SMALLEST_CHANGE * abs(level))
    return int(np.argmax(distances <= limit))
