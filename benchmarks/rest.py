"""Denoising, ReHo, LAAM and graph metrics beside their peers, and the memory of one run's maps."""

import tempfile
from pathlib import Path

import igraph
import numpy as np
from nilearn import signal
from scipy import ndimage, stats

from benchmarks.measure import best_seconds, compare, own_program, run_command, show
from boldsift.dataset.templates import template_grid, template_mask
from boldsift.features import laam, reho
from boldsift.features.connectivity import standardise
from boldsift.networks import graph_metrics, threshold_graph
from boldsift.preprocessing.denoising import make_denoiser
from boldsift.settings import DEFAULT_SPACE
from boldsift.simulation import simulate_preprocessed_study

N_VOLUMES, N_REGIONS, STEP = 240, 400, 2.0


def denoising(values: np.ndarray, confounds: np.ndarray) -> np.ndarray:
    def ours() -> np.ndarray:
        times = np.arange(N_VOLUMES) * STEP
        return make_denoiser(times, confounds, None, 0.008, 0.09).apply(values)

    def peer() -> np.ndarray:
        return signal.clean(
            values, confounds=confounds, t_r=STEP, high_pass=0.008, low_pass=0.09, standardize=None
        )

    job = f"Band-pass and 24 confounds, {N_VOLUMES} x {values.shape[1]:,}"
    compare(job, best_seconds(ours), "nilearn signal.clean", best_seconds(peer, 1))
    return ours()


def scipy_reho(bold: np.ndarray, mask: np.ndarray) -> np.ndarray:
    ranks = np.zeros(bold.shape, np.float32)
    ranks[mask] = stats.rankdata(bold[mask], axis=1) - (N_VOLUMES + 1) / 2
    sums = ndimage.uniform_filter(ranks, (3, 3, 3, 1), mode="constant")[mask]
    counts = ndimage.uniform_filter(mask.astype(float), 3, mode="constant")[mask]
    return 12 * np.sum(sums**2, axis=1) / (counts**2 * (N_VOLUMES**3 - N_VOLUMES))


def homogeneity(values: np.ndarray, mask: np.ndarray) -> None:
    bold = np.zeros((*mask.shape, N_VOLUMES), np.float32)
    bold[mask] = values.T
    np.testing.assert_allclose(reho(bold, mask)[mask], scipy_reho(bold, mask), atol=1e-5)
    peer = best_seconds(lambda: scipy_reho(bold, mask), 2)
    compare("ReHo", best_seconds(lambda: reho(bold, mask)), "rankdata and uniform_filter", peer)


def numpy_laam(patterns: np.ndarray, series: np.ndarray) -> np.ndarray:
    memory = np.max(patterns[:, None] - patterns[None], axis=2)
    recall = np.array([np.min(row[:, None] + series, axis=0) for row in memory])
    return np.abs(series - recall).max(axis=0)


def lattice(values: np.ndarray) -> None:
    series = standardise(values)[0]
    patterns = series[:, :19]
    np.testing.assert_allclose(laam(patterns, series), numpy_laam(patterns, series), atol=1e-4)
    peer = best_seconds(lambda: numpy_laam(patterns, series), 2)
    compare("LAAM, 19 patterns", best_seconds(lambda: laam(patterns, series)), "NumPy loop", peer)


def igraph_metrics(adjacency: np.ndarray) -> list[list[float]]:
    graph = igraph.Graph(N_REGIONS, np.argwhere(np.triu(adjacency)).tolist())
    local = [graph.induced_subgraph(near).harmonic_centrality() for near in graph.get_adjlist()]
    pairs = (N_REGIONS - 1) * (N_REGIONS - 2) / 2
    return [
        graph.harmonic_centrality(),
        [np.mean(values) if len(values) > 1 else 0 for values in local],
        [count / pairs for count in graph.betweenness()],
        graph.transitivity_local_undirected(mode="zero"),
    ]


def graphs(random: np.random.Generator) -> None:
    loadings = random.normal(size=(7, N_REGIONS)) * (random.random((7, N_REGIONS)) < 0.3)
    series = (
        random.normal(size=(N_VOLUMES, N_REGIONS)) + random.normal(size=(N_VOLUMES, 7)) @ loadings
    )
    adjacency = threshold_graph(np.corrcoef(series.T), 0.15)
    columns = ["global_efficiency", "local_efficiency", "betweenness", "clustering"]
    np.testing.assert_allclose(graph_metrics(adjacency)[columns].T, igraph_metrics(adjacency))
    compare(
        f"Graph metrics, {N_REGIONS} regions at cost 0.15",
        best_seconds(lambda: graph_metrics(adjacency), 10),
        "igraph (four of the seven)",
        best_seconds(lambda: igraph_metrics(adjacency), 10),
    )


def memory(folder: Path) -> None:
    study = simulate_preprocessed_study(folder / "in", (1, 0), n_volumes=N_VOLUMES, resolution=3.0)
    command = [own_program(), study.folder, folder / "out", "participant", "--nprocs", 1]
    seconds, peak = run_command([*command, "--features", "reho", "alff", "falff", "seed", "laam"])
    show("All nine maps of one run, by the command line", f"{seconds:.1f} s; {peak:.2f} GB")


def main() -> None:
    random = np.random.default_rng(0)
    mask = template_mask(DEFAULT_SPACE, template_grid(DEFAULT_SPACE, 3.0))
    values = 1000 + random.standard_normal((N_VOLUMES, mask.sum()), np.float32)
    denoised = denoising(values, random.normal(size=(N_VOLUMES, 24)))
    homogeneity(denoised, mask)
    lattice(denoised)
    graphs(random)
    with tempfile.TemporaryDirectory() as folder:
        memory(Path(folder))


if __name__ == "__main__":
    main()
