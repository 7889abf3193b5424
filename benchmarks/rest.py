"""Denoising and each resting feature in Python, small and large, and the memory of a run's maps."""

import tempfile
from pathlib import Path

import bct
import numpy as np
from nilearn import signal
from nilearn.connectome import ConnectivityMeasure
from scipy.stats import pearsonr
from sklearn.covariance import OAS

from benchmarks.measure import best_seconds, own_program, race, run_command, show
from benchmarks.scripts.formulas import numpy_laam, scipy_alff, scipy_reho
from benchmarks.scripts.networks import as_graph, igraph_metrics, kmeans_modules
from boldsift.dataset.templates import template_grid, template_mask
from boldsift.features import alff, connectivity_matrix, laam, reho, seed_connectivity
from boldsift.features.connectivity import standardise
from boldsift.networks import GlobalKMeans, graph_metrics, threshold_graph
from boldsift.preprocessing.denoising import make_denoiser
from boldsift.settings import DEFAULT_SPACE
from boldsift.simulation import simulate_preprocessed_study

STEP = 2.0
# Volumes, voxel size and regions.
SIZES = {"small": (130, 6.0, 116), "large": (240, 3.0, 400)}


def denoising(size: str, values: np.ndarray, confounds: np.ndarray) -> np.ndarray:
    def ours() -> np.ndarray:
        times = np.arange(len(values)) * STEP
        return make_denoiser(times, confounds, None, 0.008, 0.09).apply(values)

    def peer() -> np.ndarray:
        return signal.clean(
            values, confounds=confounds, t_r=STEP, high_pass=0.008, low_pass=0.09, standardize=None
        )

    race(f"Band-pass and 24 confounds, {size}", ours, "signal.clean", best_seconds(peer, 1))
    return ours()


def maps(size: str, values: np.ndarray, mask: np.ndarray) -> None:
    bold = np.zeros((*mask.shape, len(values)), np.float32)
    bold[mask] = values.T
    series = standardise(values)[0]
    seeds, patterns = values[:, :2], series[:, :19]
    jobs = {
        "ReHo": (lambda: reho(bold, mask)[mask], "SciPy", lambda: scipy_reho(bold, mask)),
        "ALFF and fALFF": (lambda: alff(values, STEP), "SciPy", lambda: scipy_alff(values, STEP)),
        "Two seeds": (
            lambda: seed_connectivity(seeds, values).values,
            "SciPy",
            lambda: [pearsonr(seed[:, None], values).statistic for seed in seeds.T],
        ),
        "LAAM": (lambda: laam(patterns, series), "NumPy", lambda: numpy_laam(patterns, series)),
    }
    for name, (ours, peer_name, peer) in jobs.items():
        race(f"{name}, {size}", ours, peer_name, best_seconds(peer, 2))
        np.testing.assert_allclose(ours(), peer(), atol=1e-5 if name == "ReHo" else 1e-4)


def bct_metrics(adjacency: np.ndarray) -> tuple:
    return (
        bct.efficiency_bin(adjacency),
        bct.efficiency_bin(adjacency, local=True),
        bct.betweenness_bin(adjacency),
        bct.clustering_coef_bu(adjacency),
    )


def regions(size: str, series: np.ndarray) -> None:
    measure = ConnectivityMeasure(OAS(), "partial correlation")
    peer = best_seconds(lambda: measure.fit_transform([series]), 10)
    job = f"Partial correlation, {size}"
    race(job, lambda: connectivity_matrix(series, "partial"), "ConnectivityMeasure", peer)

    adjacency = threshold_graph(np.corrcoef(series.T), 0.15)
    peers = {
        "igraph": best_seconds(lambda: igraph_metrics(as_graph(adjacency)), 10),
        "bctpy": best_seconds(lambda: bct_metrics(adjacency.astype(float)), 10),
    }
    fastest = min(peers, key=peers.get)
    race(f"Graph metrics, {size}", lambda: graph_metrics(adjacency), fastest, peers[fastest])
    show("The same: the peers", ", ".join(f"{name} {s:.3g} s" for name, s in peers.items()))
    for name, expected in igraph_metrics(as_graph(adjacency)).items():
        np.testing.assert_allclose(graph_metrics(adjacency)[name], expected)

    points = standardise(series)[0].T
    peer = best_seconds(lambda: kmeans_modules(points))
    race(f"Modules, {size}", lambda: GlobalKMeans().fit(points), "KMeans", peer)


def memory(folder: Path) -> None:
    study = simulate_preprocessed_study(folder / "in", (1, 0), n_volumes=240, resolution=3.0)
    command = [own_program(), study.folder, folder / "out", "participant", "--nprocs", 1]
    seconds, peak = run_command([*command, "--features", "reho", "alff", "falff", "seed", "laam"])
    show("All nine maps of one run, by the command line", f"{seconds:.1f} s; {peak:.2f} GB")


def main() -> None:
    random = np.random.default_rng(0)
    for size, (n_volumes, resolution, n_regions) in SIZES.items():
        mask = template_mask(DEFAULT_SPACE, template_grid(DEFAULT_SPACE, resolution))
        show(size, f"{n_volumes} volumes, {mask.sum():,} voxels, {n_regions} regions")
        values = 1000 + random.standard_normal((n_volumes, mask.sum()), np.float32)
        maps(size, denoising(size, values, random.normal(size=(n_volumes, 24))), mask)
        loadings = random.normal(size=(7, n_regions)) * (random.random((7, n_regions)) < 0.3)
        shared = random.normal(size=(n_volumes, 7)) @ loadings
        regions(size, shared + random.normal(size=shared.shape))
    with tempfile.TemporaryDirectory() as folder:
        memory(Path(folder))


if __name__ == "__main__":
    main()
