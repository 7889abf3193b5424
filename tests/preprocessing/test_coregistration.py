import numpy as np
import pytest

from benchmarks import coregistration as benchmark
from boldsift.dataset.volumes import Volume
from boldsift.preprocessing.coregistration import register_to_anatomy
from boldsift.settings import Settings
from boldsift.simulation.heads import phantom
from tests.preprocessing import bold_scans as scans

LEAST_QUALITY = Settings().preprocessing.min_registration_quality


@pytest.mark.parametrize("kind", ["whole", "slab", "biased", "T1-weighted"])
def test_a_known_position_is_found_from_afar(kind):
    head = scans.epi()
    image = {
        "whole": head,
        "slab": benchmark.slab(head, 16, 24),
        "biased": Volume(head.data * np.exp(scans.world(head.grid)[..., 1] / 100), head.affine),
        "T1-weighted": phantom().t1w,
    }[kind]
    anatomy = (phantom().t1w, scans.brain())
    error, quality = benchmark.errors_from_afar(image, anatomy, np.eye(4), (20, 15), 2)
    assert error < 1
    assert quality > 0.5


@pytest.mark.slow
def test_a_real_run_is_found_from_afar_and_impostors_fail(real_data, tmp_path):
    anatomy = benchmark.studyforrest_anatomy(real_data, tmp_path)
    epi = benchmark.early_mean(real_data / benchmark.RUNS["studyforrest"])
    answer = register_to_anatomy(epi, *anatomy).matrix
    error, quality = benchmark.errors_from_afar(epi, anatomy, answer, (20, 15), 3)
    assert error < 1
    assert quality > 2 * LEAST_QUALITY
    for name, image in benchmark.impostors(real_data, epi).items():
        assert register_to_anatomy(image, *anatomy).quality < LEAST_QUALITY, name
