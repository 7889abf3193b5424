from dataclasses import replace

import numpy as np
import pytest

from boldsift.dataset.images import load_image
from boldsift.dataset.records import FieldMap, Scan
from boldsift.dataset.volumes import Volume
from boldsift.preprocessing.distortion import read_readout
from boldsift.preprocessing.fieldmaps import to_radians
from boldsift.stages.motion import estimate_motion
from tests.preprocessing import bold_scans as scans
from tests.preprocessing.field_scans import correct, encoding, make_fieldmap

DIRECTIONS = ("i", "i-", "j", "j-", "k", "k-")


def assert_corrected(outcome, head, warped, direction):
    inside = head.data > 600
    sign = -1 if direction.endswith("-") else 1
    truth = (sign * scans.READOUT_TIME * scans.known_field(head.grid))[inside]
    distortion = outcome.value.distortion()
    assert distortion.axis == "ijk".index(direction[0])
    assert np.linalg.norm(distortion.shifts.data[inside] - truth) < 0.25 * np.linalg.norm(truth)
    before, after = (
        np.linalg.norm(image.data - head.data)
        for image in (warped, load_image(outcome.value.reference))
    )
    assert after < 0.3 * before


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize(
    ("kind", "codes"),
    [("fieldmap", "RAS"), ("phasediff", "LAS"), ("phases", "PIL"), ("epi", "LPS")],
)
def test_a_known_field_is_undone_in_every_direction(tmp_path, kind, codes, direction):
    head = scans.restored(scans.epi(6.0), codes)
    fieldmap = make_fieldmap(kind, tmp_path, head, scans.known_field(head.grid), direction)
    outcome, warped = correct(tmp_path, head, direction, fieldmap)
    assert_corrected(outcome, head, warped, direction)


@pytest.mark.parametrize(
    ("kind", "direction"), [("phasediff", "j"), ("epi", "i-"), ("epi-alone", "i")]
)
def test_the_field_map_may_be_stored_otherwise_than_the_run(tmp_path, kind, direction):
    head, other = scans.epi(6.0), scans.restored(scans.epi(6.0), "PIL")
    fieldmap = make_fieldmap(kind, tmp_path, other, scans.known_field(other.grid), direction)
    # The first axis of PIL runs against the second of RAS, so a lone image's "i-" opposes "j-".
    outcome, warped = correct(tmp_path, head, "j-", fieldmap)
    assert_corrected(outcome, head, warped, "j-")


@pytest.mark.parametrize("kind", ["phasediff", "epi"])
def test_the_head_may_move_between_field_map_and_run(tmp_path, kind):
    head, motion = scans.epi(), (5, -4, 6, 0.06, 0, 0.04)
    field = scans.moved(Volume(scans.known_field(head.grid), head.affine), motion).data
    fieldmap = make_fieldmap(kind, tmp_path, scans.moved(head, motion), field, "j")
    outcome, warped = correct(tmp_path, head, "j", fieldmap)
    assert_corrected(outcome, head, warped, "j")


@pytest.mark.parametrize("magnitude", ["head", "flat", None])
def test_a_field_that_is_mostly_zero_stays_so(tmp_path, magnitude):
    head = scans.epi(6.0)
    hertz = np.rint(np.maximum(scans.known_field(head.grid) - 15, 0))
    images = {"head": head, "flat": Volume(np.ones_like(hertz), head.affine)}
    fieldmap = FieldMap(
        "fieldmap",
        (scans.scan(tmp_path / "field.nii", Volume(hertz, head.affine), Units="Hz"),),
        magnitude and scans.scan(tmp_path / "magnitude.nii", images[magnitude]),
    )
    run = scans.raw_run(tmp_path, [scans.distorted(head, hertz, "j")] * 5, encoding("j"))
    outcome = estimate_motion(scans.context(tmp_path), replace(run, fieldmap=fieldmap))
    found = outcome.value.distortion().shifts.data / scans.READOUT_TIME
    assert np.abs(found - hertz)[head.data > 600].mean() < 0.1


def test_a_phase_difference_needs_no_magnitude(tmp_path):
    head = scans.epi()
    fieldmap = make_fieldmap("phasediff", tmp_path, head, scans.known_field(head.grid), "j")
    outcome, warped = correct(tmp_path, head, "j", FieldMap("phasediff", fieldmap.scans))
    assert_corrected(outcome, head, warped, "j")


@pytest.mark.parametrize(
    ("kind", "metadata", "named"),
    [
        ("fieldmap", {"Units": "ppm"}, "Units"),
        ("phasediff", {"EchoTime1": 4.92, "EchoTime2": 7.38}, "in seconds"),
        ("epi", encoding("j"), "opposite"),
        ("epi", {"PhaseEncodingDirection": "j-"}, "TotalReadoutTime"),
    ],
)
def test_an_unusable_field_map_is_skipped_and_named(tmp_path, kind, metadata, named):
    head = scans.epi(6.0)
    fieldmap = FieldMap(kind, (scans.scan(tmp_path / "map.nii", head, **metadata),))
    outcome, _ = correct(tmp_path, head, "j", fieldmap)
    assert outcome.value.distortion() is None
    assert "map.nii" in outcome.sections[0].notices[0]
    assert named in outcome.sections[0].notices[0]


@pytest.mark.parametrize("spacing", [5e-4, "0.0005"])
def test_echo_spacing_gives_the_readout_time(tmp_path, spacing):
    path = scans.scan(tmp_path / "bold.nii", Volume(np.ones((4, 81, 4)), np.eye(4))).path
    readout = read_readout(
        Scan(path, {"PhaseEncodingDirection": "j-", "EffectiveEchoSpacing": spacing})
    )
    assert (readout.axis, readout.voxels_per_hertz) == (1, pytest.approx(-0.04))


@pytest.mark.parametrize(
    ("per_half_turn", "zero"), [(np.pi, 0), (1000 * np.pi, 0), (4096, 0), (2048, 0), (2048, 2048)]
)
def test_phase_is_read_in_each_vendors_scale(per_half_turn, zero):
    half_turns = np.linspace(-1, 0.9995, 50)
    stored = zero + per_half_turn * half_turns
    np.testing.assert_allclose(to_radians(stored), np.pi * half_turns, atol=1e-6)
