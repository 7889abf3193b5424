import pandas as pd
import pytest

from boldsift.simulation import Effects, Task, simulate_preprocessed_study

pytestmark = pytest.mark.slow
RECIPES = ("volfikova-ica", "volfikova-voxels")
CLASSES = ("--target", "group", "--classes", "patient", "control")


def prepared(boldsift, folder, effect):
    study = simulate_preprocessed_study(
        folder / "bids", 20, effect, task=Task(), n_volumes=100, resolution=10, n_sites=2
    )
    # As in the thesis, one contrast describes the task.
    flags = "--features", "glm", "ica", "--resolution", 10, "--contrast", "face=face"
    boldsift(study.folder, folder / "out", "participant", *flags)

    def score(recipe, metric, *flags):
        boldsift(study.folder, folder / "out", "group", "--recipe", recipe, *flags)
        scores = pd.read_table(folder / "out/group/main/scores.tsv")
        return scores.set_index(["model", "metric"]).loc["primary", metric]

    return score


@pytest.fixture(scope="module")
def planted(boldsift, tmp_path_factory):
    # Across sites only 20 people train, so the effect in the one sphere is a strong one.
    return prepared(boldsift, tmp_path_factory.mktemp("planted"), Effects(activation=2))


@pytest.fixture(scope="module")
def nothing(boldsift, tmp_path_factory):
    return prepared(boldsift, tmp_path_factory.mktemp("nothing"), 0)


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_groups_are_separated(planted, recipe):
    assert planted(recipe, "auc", *CLASSES)["value"] > 0.85


@pytest.mark.parametrize("recipe", RECIPES)
def test_one_site_predicts_the_other(planted, recipe):
    assert planted(recipe, "auc", *CLASSES, "--site", "site", "--cv", "site")["value"] > 0.85


@pytest.mark.parametrize("recipe", RECIPES)
def test_symptoms_are_predicted(planted, recipe):
    assert planted(recipe, "r2", "--target", "symptoms")["value"] > 0.3


@pytest.mark.parametrize("recipe", RECIPES)
def test_nothing_planted_gives_chance(nothing, recipe):
    # Two standard errors of an AUC of 20 against 20.
    assert nothing(recipe, "auc", *CLASSES)["value"] == pytest.approx(0.5, abs=0.19)
