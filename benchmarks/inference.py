"""Permutation inference on a small and a large set of maps, beside nilearn's ``permuted_ols``.

nilearn runs fewer permutations. Its cost is measured at two counts and carried on to 1,000, so
that its fixed cost is counted once. It sums TFCE over 100 thresholds, where ours is exact.
"""

from functools import partial

import nibabel as nib
import numpy as np
from nilearn.maskers import NiftiMasker
from nilearn.mass_univariate import permuted_ols
from scipy.ndimage import gaussian_filter

from benchmarks.measure import best_seconds, race, show
from boldsift.dataset.templates import template_grid, template_mask
from boldsift.inference import Hypothesis, Subnetworks, Tfce, infer
from boldsift.settings import DEFAULT_SPACE

N_PERMUTATIONS = 1000


def measure(n_people: int, resolution: float) -> None:
    random = np.random.default_rng(0)
    grid = template_grid(DEFAULT_SPACE, resolution)
    mask = template_mask(DEFAULT_SPACE, grid)
    maps = np.stack(
        [
            gaussian_filter(random.standard_normal(grid.shape, np.float32), 1)[mask]
            for _ in range(n_people)
        ]
    )
    group, covariates = np.arange(n_people)[:, None] % 2.0, random.normal(size=(n_people, 2))
    hypothesis = Hypothesis(group, np.hstack([np.ones_like(group), covariates]))
    masker = NiftiMasker(nib.Nifti1Image(mask.astype(np.uint8), grid.affine)).fit()
    size = f"{n_people} x {maps.shape[1]:,}, 2 covariates, {N_PERMUTATIONS:,} permutations"

    def ours(values: np.ndarray, enhancer: Tfce | Subnetworks | None = None) -> partial:
        return partial(infer, values, hypothesis, N_PERMUTATIONS, 0, enhancer)

    def nilearn(few: int, many: int, **options: object) -> tuple[str, float]:
        peer = partial(permuted_ols, group, maps, covariates, random_state=0, verbose=0, **options)
        first, second = (best_seconds(partial(peer, n_perm=n), 1) for n in (few, many))
        seconds = first + (second - first) / (many - few) * (N_PERMUTATIONS - few)
        return f"nilearn (from {few} and {many})", seconds

    race(f"Maximum t, {size}", ours(maps), *nilearn(10, 200))
    tfce = Tfce(grid.shape, np.flatnonzero(mask))
    race(f"TFCE, {size}", ours(maps, tfce), *nilearn(2, 12, tfce=True, masker=masker))

    slabs = maps.copy()
    heights = np.nonzero(mask)[2]
    for person in range(0, n_people, 5):
        slabs[person, heights < np.percentile(heights, random.uniform(10, 50))] = np.nan
    seconds = best_seconds(ours(slabs), 2)
    show("Maximum t when a fifth of the people lack the lower brain", f"{seconds:.3g} s")
    first, second = np.triu_indices(400, 1)
    edges = random.standard_normal((n_people, len(first)), np.float32)
    seconds = best_seconds(ours(edges, Subnetworks(first, second, 3)), 2)
    show("Maximum t and the network-based statistic, 400 regions", f"{seconds:.3g} s")


if __name__ == "__main__":
    measure(36, 6)
    measure(150, 3)
