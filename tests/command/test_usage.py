import subprocess
import sys
import tomllib

import pytest

from boldsift import __version__
from boldsift.config import load_settings, settings_toml
from boldsift.errors import UsageError
from boldsift.settings import RECIPES, Settings
from tests.small_files import put, put_image, raw_dataset


def test_help_and_version_load_nothing_heavy(boldsift):
    assert __version__ in boldsift("--version").stdout
    assert "--participant-label" in boldsift("--help").stdout
    check = "import sys, bidsapp.main; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        ("absent out participant", 66, "not a folder"),
        ("empty out participant", 16, "no sub-* folders"),
        ("bids out session", 64, "invalid choice"),
        ("bids out participant --nprocs many", 64, "--nprocs"),
        ("bids out participant --participant_label 99", 18, "sub-99"),
        ("bids out participant --task-id other", 18, "No usable run"),
        ("bids out participant --contrast x=house-cat", 64, "cat"),
        ("bids out participant --decode --config-file cat.toml", 64, "'cat', which no run has"),
        ("bids out participant --atlas absent.nii.gz", 66, "absent.nii.gz"),
        ("bids bids/results participant", 64, "never writes"),
        ("bids file/out participant", 73, "not a writable folder"),
        ("bids out group", 18, "participant level first"),
        ("bids out group --name ../x", 64, "--name"),
    ],
)
def test_bad_input_gets_one_message_and_no_output(boldsift, tmp_path, words, code, cause):
    raw_dataset(tmp_path / "bids")
    put(tmp_path / "bids/task-a_events.tsv", "onset\tduration\ttrial_type\n0\t9\thouse\n")
    put(tmp_path / "file", "")
    put(tmp_path / "cat.toml", "[decoding]\nconditions = ['cat', 'house']")
    (tmp_path / "empty").mkdir()
    before = sorted(tmp_path.rglob("*"))
    assert cause in boldsift(*words.split(), expect=code, cwd=tmp_path).stderr
    assert sorted(tmp_path.rglob("*")) == before


def test_the_dry_run_lists_the_plan_and_every_problem(boldsift, tmp_path):
    root = raw_dataset(tmp_path / "bids", *(f"func/sub-01_task-{task}_bold.nii" for task in "abcd"))
    put_image(root / "sub-02/func/sub-02_task-a_bold.nii", (4, 5, 6, 200))
    put(root / "task-b_bold.json", {"SliceTiming": [0, 1]})
    put(root / "task-c_events.tsv", "onset\tduration\tkind\n1\t1\tx\n")
    put(root / "task-d_bold.json", {"RepetitionTime": None, "VolumeTiming": list(range(20))})
    put(root / "participants.tsv", "participant_id\tdx\tsite\n01\till\tOslo\n02\twell\tLima\n")
    options = ["--dry-run", "--target", "dx", "--features", "alff", "ica"]
    done = boldsift(root, tmp_path / "out", "participant", *options, expect=65)
    for fact in ("2 participants", "200 volumes", "degrees of freedom", "Memory", "Disk", "Oslo"):
        assert fact in done.stdout
    for problem in ("SliceTiming", "Candidate columns: kind", "constant repetition time"):
        assert problem in done.stderr
    assert not (tmp_path / "out").exists()


def test_flags_beat_the_config_file_which_beats_the_recipe(tmp_path):
    recipe = load_settings({"recipe": "chyzhyk"})
    config = put(tmp_path / "c.toml", 'recipe = "chyzhyk"\nsmoothing = 1\nestimator = "ridge"\n')
    settings = load_settings({"smoothing": "2"}, config)
    assert (settings.smoothing, settings.estimator) == (2, "ridge")
    assert settings.selector == recipe.selector != ()


@pytest.mark.parametrize("recipe", [None, *RECIPES])
def test_written_settings_read_back(tmp_path, recipe):
    flags = {"seed": ["left=-42,-26,10"], "contrast": ["a b=`2-back` - x"], "recipe": recipe}
    settings = load_settings(flags)
    text = settings_toml(settings)
    assert load_settings({}, put(tmp_path / "s.toml", text)) == settings
    assert set(tomllib.loads(text)) <= set(Settings.model_fields)


def test_a_misspelt_option_is_refused_with_the_right_name(tmp_path):
    with pytest.raises(UsageError, match="Did you mean max_rotation"):
        load_settings({}, put(tmp_path / "c.toml", "[quality]\nmax_rotaton = 2\n"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("searchlight = true", "searchlight in .*c.toml: it takes a value"),
        ("[decoding]\nlag = true", "decoding.lag in .*: it takes a value"),
        ("[atlas]\nname = 'Power264'", "atlas in .*: give a list of names"),
        ("[seed]\nleft = [-42, -26]", "seed.left in .*: a seed needs three"),
        ("[parameters.gentic]\ndensity = 0.2", "'gentic' is not one of: .*genetic"),
    ],
)
def test_a_slip_in_the_config_file_is_refused_and_not_misread(tmp_path, text, cause):
    with pytest.raises(UsageError, match=cause):
        load_settings({}, put(tmp_path / "c.toml", text))


def test_numbers_can_name_conditions(tmp_path):
    config = put(tmp_path / "c.toml", "[decoding]\nconditions = [0, 2]\nwhiten = false")
    assert load_settings({}, config).decoding.conditions == ("0", "2")


def test_the_dry_run_counts_the_confounds_that_are_set(boldsift, tmp_path):
    root = raw_dataset(tmp_path / "bids")
    put_image(root / "sub-02/func/sub-02_task-a_bold.nii", (4, 5, 6, 200))
    config = put(tmp_path / "c.toml", "[denoising]\nconfounds = ['csf', 'trans_x']")
    options = "--dry-run", "--participant-label", "02", "--config-file", config
    # At a TR of 2 s, the band holds cosines 7 to 72; the trend and two confounds go.
    assert "at most 63 degrees" in boldsift(root, tmp_path / "out", "participant", *options).stdout
