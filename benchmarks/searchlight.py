"""The searchlight beside nilearn's, with the same ridge classifier, spheres and folds."""

import warnings

import nibabel as nib
import numpy as np
from nilearn.decoding import SearchLight
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import LeaveOneGroupOut

from benchmarks.measure import best_seconds, race, show
from boldsift.parallel import thread_count
from boldsift.validation.searchlight import searchlight, sphere_offsets

AFFINE = np.diag([3.0, 3.0, 3.0, 1.0])
PEER_SHARE = 25


def measure(radius: float, side: int) -> None:
    """Time eight classes in twelve runs. nilearn does a 25th of the spheres, and is scaled up."""
    random = np.random.default_rng(0)
    mask = np.ones((side, side, side), bool)
    target, runs = np.tile(np.arange(8), 12), np.repeat(np.arange(12), 8)
    values = random.normal(size=(96, mask.size)) + 0.3 * random.normal(size=(8, mask.size))[target]
    splits = list(LeaveOneGroupOut().split(values, groups=runs))
    penalty = len(sphere_offsets(AFFINE, radius))

    def ours() -> np.ndarray:
        return searchlight(values, target, splits, mask, AFFINE, radius)

    centres = (np.arange(mask.size) % PEER_SHARE == 0).reshape(mask.shape)
    peer = SearchLight(
        nib.Nifti1Image(mask.astype(np.uint8), AFFINE),
        nib.Nifti1Image(centres.astype(np.uint8), AFFINE),
        radius=radius + 1e-3,
        estimator=RidgeClassifier(penalty),
        cv=splits,
        n_jobs=thread_count(),
    )
    images = nib.Nifti1Image(values.T.reshape(*mask.shape, -1), AFFINE)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Use a custom estimator")
        # Of two runs, the second does not pay for starting the peer's workers.
        peer_seconds = best_seconds(lambda: peer.fit(images, target), 2)
    job = f"Searchlight, {radius:g} mm, {mask.size:,} spheres, 96 samples, 12 folds"
    peer_name = f"nilearn's SearchLight (timed on 1/{PEER_SHARE} of the spheres)"
    race(job, ours, peer_name, peer_seconds * mask.size / centres.sum())
    difference = np.abs(ours()[centres.ravel()] - peer.scores_[centres]).max()
    show(f"{job}: largest difference in accuracy from nilearn", f"{difference:.1g}")


def main() -> None:
    measure(9, 9)
    measure(6, 25)


if __name__ == "__main__":
    main()
