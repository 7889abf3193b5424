import numpy as np
import pytest

from benchmarks import normalisation as benchmark
from boldsift.dataset.images import load_image
from boldsift.dataset.templates import load_template
from boldsift.dataset.volumes import Volume
from boldsift.errors import LeftOutError
from boldsift.preprocessing.blurring import coarsened
from boldsift.preprocessing.brain_search import place_template
from boldsift.preprocessing.epi_template import register_epi_to_template
from boldsift.preprocessing.normalisation import NormalisationError, normalise
from boldsift.preprocessing.rigid import apply_affine, rigid_matrix
from boldsift.preprocessing.template_guide import guide_from
from boldsift.settings import DEFAULT_SPACE
from boldsift.simulation.heads import phantom


@pytest.fixture(scope="module")
def template():
    return load_template(DEFAULT_SPACE)


def distance(first, second):
    return np.linalg.norm(first - second, axis=1).mean()


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(change, marks=[] if change == "as they are" else [pytest.mark.slow])
        for change in benchmark.CHANGES
    ],
)
def test_real_heads_overlap_without_folds_and_keep_their_brain(real_data, template, change):
    carried, random = [], np.random.default_rng(1)
    for pair in benchmark.ixi_heads():
        head, labels = benchmark.CHANGES[change](*pair, random)
        result = normalise(head, template)
        in_template, n_folded = benchmark.labels_in_template(result, labels)
        recall, dice = benchmark.mask_overlap(result, labels)
        assert n_folded == 0 and recall >= 0.97 and dice >= 0.94
        carried.append(in_template)
    assert benchmark.pairwise_dice(carried) >= 0.67


def test_bright_scalp_is_not_taken_for_cortex_in_a_turned_and_shaded_head(real_data, template):
    guide = guide_from(template)
    head = coarsened(load_image(real_data / "heads/other/sub-0003_T1.nii.gz"), 2.0, 0)
    plain, score = place_template(guide.outline, head)
    move = rigid_matrix(np.array([40, -30, 35, 0.3, 0.2, -0.25]), np.zeros(3))
    shaded = head.data * np.geomspace(1, 5, head.data.shape[2], dtype=np.float32)
    moved, _ = place_template(guide.outline, Volume(shaded, move @ head.affine))
    assert score > 0.7
    assert distance(apply_affine(moved, guide.probes), apply_affine(move @ plain, guide.probes)) < 1


@pytest.mark.parametrize("kind", ["noise", "empty", "epi"])
def test_what_is_no_t1w_head_is_detected(template, kind):
    epi = coarsened(phantom().epi, 4.0, 3)
    noise = np.random.default_rng(0).random(epi.data.shape, np.float32)
    data = {"noise": noise, "empty": 0 * noise, "epi": epi.data}[kind]
    with pytest.raises(NormalisationError):
        normalise(Volume(data, epi.affine), template)


def test_an_epi_finds_the_template_and_noise_does_not(template):
    epi, probes = coarsened(phantom().epi, 4.0, 4), guide_from(template).probes
    move = rigid_matrix(np.array([10, 35, -20, -0.35, 0.1, 0.1]), np.zeros(3)) * [0.9, 0.95, 0.9, 1]
    found = register_epi_to_template(Volume(900 * epi.data, move @ epi.affine), template)
    assert distance(found.to_reference(probes), apply_affine(move, probes)) < 1.5
    noise = np.random.default_rng(0).random(epi.data.shape, np.float32)
    with pytest.raises(LeftOutError, match="failed"):
        register_epi_to_template(Volume(noise, epi.affine), template)
    with pytest.raises(LeftOutError, match="slab of 12 mm"):
        register_epi_to_template(Volume(epi.data[..., 30:33], epi.affine), template)


def test_a_real_epi_without_t1w_fills_the_templates_brain(real_data, template):
    run = load_image(real_data / "opennft/sub-01/func/sub-01_task-nfb_bold.nii.gz")
    reference = Volume(run.data.mean(axis=3), run.affine)
    brain = coarsened(template.mask, 3.0, 0)
    moved = register_epi_to_template(reference, template).to_reference.pull(reference, brain.grid)
    inside = brain.data > 0.5
    bright = moved > 0.5 * np.median(moved[inside])
    assert 2 * (bright & inside).sum() / (bright.sum() + inside.sum()) > 0.9
