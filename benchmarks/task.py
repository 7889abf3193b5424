"""The first-level GLM and group ICA beside nilearn, from the same files to the same maps."""

import sys
import tempfile
import warnings
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import best_seconds, compare, race, run_command, show
from boldsift.dataset.images import load_image, save_image
from boldsift.dataset.records import PreparedRun, Timing
from boldsift.dataset.templates import template_grid, template_mask
from boldsift.dataset.volumes import Volume
from boldsift.settings import DEFAULT_SPACE, Settings
from boldsift.stages.context import Context

N_NETWORKS, N_COMPONENTS = 20, 35
N_PEOPLE, N_ICA_VOLUMES = 6, 200
# A fifth of the default, for both tools: each restart costs CanICA about 8 s.
N_RESTARTS = 4


def write_runs(folder: Path, n_people: int, n_volumes: int, resolution: float) -> np.ndarray:
    """Write runs of two-blob networks in noise, uncompressed; give the networks."""
    random = np.random.default_rng(0)
    grid = template_grid(DEFAULT_SPACE, resolution)
    mask = template_mask(DEFAULT_SPACE, grid)
    points = grid.to_world(np.argwhere(mask))
    centres = points[random.integers(len(points), size=(N_NETWORKS, 2, 1))]
    networks = np.exp(-((points - centres) ** 2).sum(axis=-1) / 14**2).sum(axis=1)
    save_image(folder / "mask.nii", Volume(mask, grid.affine))
    for person in range(n_people):
        change = random.standard_normal((n_volumes, N_NETWORKS)) @ networks
        change += random.standard_normal(change.shape)
        data = np.zeros((*grid.shape, n_volumes), np.float32, order="F")
        data[mask] = 1000 + 10 * change.T
        save_image(folder / f"{person}.nii", Volume(data, grid.affine), 2.0)
    return networks


def prepared(folder: Path, person: int, n_volumes: int) -> PreparedRun:
    """Describe a run that :func:`write_runs` wrote."""
    entities = {"sub": str(person), "task": "blocks", "space": DEFAULT_SPACE}
    files = folder / f"{person}.nii", folder / "mask.nii"
    return PreparedRun(entities, *files, Timing(n_volumes, 2.0))


def glm(folder: Path, resolution: float) -> None:
    """Read, smooth, fit with AR(1) noise, and compute one contrast's four maps."""
    from nilearn.glm.first_level import FirstLevelModel

    from boldsift.features.glm import fit_linear_model
    from boldsift.stages.glm import fit_glm
    from boldsift.stages.task_design import run_model, smoothed_change

    n_voxels = write_runs(folder, 1, 240, resolution).shape[1]
    run = replace(prepared(folder, 0, 240), events=folder / "events.tsv")
    settings = Settings(contrast={"d": "a - b"})
    events = pd.DataFrame(
        {"onset": 10.0 + 29 * np.arange(16), "duration": 16, "trial_type": ["a", "b"] * 8}
    )
    events.to_csv(run.events, sep="\t", index=False)

    def ours() -> object:
        design = run_model(run, settings).design
        series, _ = smoothed_change(run, settings, design.kept)
        return fit_linear_model(series.values, design.matrix, design.kept).contrast([1, -1]).maps()

    def theirs() -> object:
        model = FirstLevelModel(
            2.0, hrf_model="spm", high_pass=1 / 128, mask_img=run.mask, smoothing_fwhm=6
        )
        return model.fit(run.bold, events).compute_contrast("a - b", output_type="all")

    peer = best_seconds(theirs, 2)
    job = f"AR(1) GLM, 240 x {n_voxels:,}, from the file to a contrast's maps"
    race(job, ours, "nilearn FirstLevelModel", peer)
    stage = best_seconds(lambda: fit_glm(Context(settings, folder, folder), (run,)))
    compare("The same, and writing the maps, figures and cluster table", stage, "the same", peer)


def fit_ica(tool: str, folder: Path) -> None:
    """Fit one tool's group ICA to the files, with 6 mm smoothing, and save its maps."""
    runs = [prepared(folder, person, N_ICA_VOLUMES) for person in range(N_PEOPLE)]
    if tool == "boldsift":
        from boldsift.features.ica_features import decompose
        from boldsift.features.ica_runs import common_region
        from boldsift.stages.ica import reduce_run

        settings = Settings(ica={"n_components": N_COMPONENTS, "n_restarts": N_RESTARTS})
        for run in runs:
            reduce_run(Context(settings, folder, folder), run)
        stored = sorted(folder.glob("sub-*/func/*.npz"))
        components = decompose(stored, common_region(stored), settings).components_
    else:
        from nilearn.decomposition import CanICA

        model = CanICA(
            runs[0].mask, N_COMPONENTS, n_init=N_RESTARTS, threshold=None, random_state=0
        )
        images = model.fit([run.bold for run in runs]).components_img_
        components = images.get_fdata()[load_image(runs[0].mask).data > 0].T
    np.save(folder / f"{tool}.npy", components)


def ica(folder: Path, resolution: float) -> None:
    """Run each tool in a process of its own, so that its peak memory is its own."""
    from boldsift.features.group_ica import match_components

    networks = write_runs(folder, N_PEOPLE, N_ICA_VOLUMES, resolution)
    tools = "boldsift", "CanICA"
    (seconds, memory), (peer_seconds, peer_memory) = (
        run_command([sys.executable, "-m", "benchmarks.task", tool, folder]) for tool in tools
    )
    job = (
        f"Group ICA, {N_PEOPLE} x {N_ICA_VOLUMES} x {networks.shape[1]:,}, {N_COMPONENTS} "
        f"components, {N_RESTARTS} restarts, imports included"
    )
    compare(job, seconds, "nilearn CanICA", peer_seconds)
    show("Its peak memory", f"{memory:.2f} GB; CanICA {peer_memory:.2f} GB")
    found = (np.abs(match_components(networks, np.load(folder / f"{t}.npy"))[1]) for t in tools)
    ours, theirs = (f"median {np.median(r):.3f}, lowest {r.min():.3f}" for r in found)
    show(f"Its r with {N_NETWORKS} planted networks, which may overlap", f"{ours}; CanICA {theirs}")


def main() -> None:
    """Print the rows."""
    for benchmark, resolution in product((glm, ica), (6, 3)):
        with tempfile.TemporaryDirectory() as folder:
            benchmark(Path(folder), resolution)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if len(sys.argv) == 3:
        fit_ica(sys.argv[1], Path(sys.argv[2]))
    else:
        main()
