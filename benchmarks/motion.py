"""Motion estimation beside niimath and AFNI: known motion, real runs, and time.

AFNI is optional: it is measured when ``3dvolreg`` is on the PATH.
"""

import shutil
import subprocess
import tempfile
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.measure import best_seconds, compare, peer_program, real_data, show
from boldsift.dataset.images import iter_volumes, read_header, save_image
from boldsift.dataset.volumes import Volume
from boldsift.preprocessing.motion import estimate_poses, motion_parameters
from tests.preprocessing.bold_scans import moved, series

RUNS = {
    "studyforrest": "studyforrest/sub-02/func/sub-02_task-oneback_run-1_bold.nii.gz",
    "opennft": "opennft/sub-01/func/sub-01_task-nfb_bold.nii.gz",
}
IN_DEGREES = np.array([1, 1, 1, *[180 / np.pi] * 3])


def ours(path: Path, oblique: bool = True) -> np.ndarray:
    """Read a run and align it with its first volume; without ``oblique``, along its own axes."""
    affine = read_header(path).grid.affine
    volumes = iter_volumes(path)
    base = Volume(next(volumes), affine if oblique else straightened(affine))
    return motion_parameters(estimate_poses(chain([base.data], volumes), base), base.grid)


def straightened(affine: np.ndarray) -> np.ndarray:
    """Drop the tilt of an axial scan, as the peers do."""
    return np.diag([*(np.sign(np.diag(affine)) * np.linalg.norm(affine, axis=0))[:3], 1])


def from_afni(table: np.ndarray) -> np.ndarray:
    """Turn AFNI's corrections (roll, pitch, yaw, dS, dL, dP) into the head's own motion."""
    turns = Rotation.from_euler("zxy", table[:, :3] * [1, -1, -1], degrees=True).inv()
    return np.hstack([turns.apply(table[:, [4, 5, 3]] * [1, 1, -1]), turns.as_euler("xyz")])


def peer(name: str, folder: Path, path: Path) -> np.ndarray:
    """Have a peer estimate motion, and write no image."""
    table = folder / "motion.1D"
    commands = {
        "niimath": [peer_program("niimath"), path, "-moco", "-estimate", table],
        "3dvolreg": ["3dvolreg", "-prefix", "NULL", "-base", "0", "-1Dfile", table, path],
    }
    table.unlink(missing_ok=True)
    subprocess.run(commands[name], check=True, capture_output=True)
    return from_afni(np.loadtxt(table))


def difference(first: np.ndarray, second: np.ndarray) -> str:
    """The RMS difference of the shifts and of the turns."""
    mm, degrees = np.sqrt((((first - second) * IN_DEGREES) ** 2).reshape(-1, 2, 3).mean((0, 2)))
    return f"{mm:.4f} mm, {degrees:.4f} degrees"


def known_motion(source: Path, path: Path, n_volumes: int = 20) -> np.ndarray:
    """Write one real volume moved by up to 3 mm and 3 degrees, with 1% noise; give the truth."""
    random = np.random.default_rng(0)
    volume = Volume(*islice(iter_volumes(source), 1), straightened(read_header(source).grid.affine))
    truth = random.uniform(-3, 3, (n_volumes, 6)) / IN_DEGREES
    truth[0] = 0
    run = series([moved(volume, parameters) for parameters in truth])
    noise = 0.01 * volume.data[volume.data > volume.data.mean()].mean()
    save_image(path, Volume(run.data + random.normal(0, noise, run.data.shape), run.affine), 2.0)
    return truth


def published_motion(data: Path, name: str, estimate: np.ndarray) -> np.ndarray:
    """A run's reference estimates, in our convention."""
    if name == "studyforrest":
        return from_afni(np.loadtxt(data / "reference/studyforrest_motion_3dvolreg.txt"))
    table = np.loadtxt(data / "reference/opennft_motion.txt")[: len(estimate)]
    table *= [-1, 1, -1, 1, -1, 1]
    # The file does not say which point it turns about, so that point is fitted.
    levers = np.cross(table[:, None, 3:], np.eye(3)).mT
    gap = estimate[:, :3] - table[:, :3]
    table[:, :3] += levers @ np.linalg.lstsq(levers.reshape(-1, 3), gap.ravel())[0]
    return table


def main() -> None:
    data = real_data()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        names = ["niimath", *(["3dvolreg"] if shutil.which("3dvolreg") else [])]
        peers = {name: partial(peer, name, folder) for name in names}
        for run, file in RUNS.items():
            path, known = data / file, folder / "known.nii"
            truth = known_motion(path, known)
            for name, tool in {"boldsift": ours, **peers}.items():
                show(f"Known motion, {run}: RMS error of {name}", difference(tool(known), truth))

            estimate = ours(path, oblique=False)
            reference = published_motion(data, run, estimate)
            agreement = np.diag(np.corrcoef(estimate.T, reference.T), 6)
            show(
                f"Real motion, {run}: against its reference",
                f"{difference(estimate, reference)} RMS; r {agreement.round(2).tolist()}",
            )
            seconds = best_seconds(partial(ours, path))
            for name, tool in peers.items():
                peer_seconds = best_seconds(partial(tool, path), 2)
                compare(f"Motion estimates with reading, {run}", seconds, name, peer_seconds)


if __name__ == "__main__":
    main()
