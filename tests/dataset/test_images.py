import nibabel as nib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from boldsift.dataset.images import DamagedImageError, load_image, read_header, save_image
from boldsift.dataset.series import read_voxels
from boldsift.dataset.volumes import Grid
from boldsift.errors import BadDataError

AFFINE = np.array([[2.0, 0, 0, -5], [0, 3, 0, -7], [0, 0, 4, 1], [0, 0, 0, 1]])
DATA = np.random.default_rng(0).integers(1, 900, (5, 6, 7)).astype(np.float32) / 2


@settings(derandomize=True, max_examples=48, deadline=None)
@given(st.permutations([0, 1, 2]), st.tuples(*[st.sampled_from([-1, 1])] * 3))
def test_every_storage_order_gives_the_same_voxels(tmp_path_factory, axes, flips):
    path = tmp_path_factory.mktemp("image") / "stored.nii"
    nib.save(nib.Nifti1Image(DATA, AFFINE).as_reoriented(np.c_[axes, flips]), path)
    image = load_image(path).canonical()
    np.testing.assert_array_equal(image.data, DATA)
    np.testing.assert_allclose(image.affine, AFFINE)
    values = read_voxels(path, DATA > 100, Grid(DATA.shape, AFFINE))
    np.testing.assert_array_equal(values[0], DATA[DATA > 100])


def test_a_real_image_stored_both_ways_has_one_left(real_data):
    first, second = map(load_image, (real_data / "reference/nifti-left-right").glob("*.nii*"))
    assert not np.array_equal(first.data, second.data)
    np.testing.assert_array_equal(first.canonical().data, second.canonical().data)


def with_forms(path, sform, qform):
    image = nib.Nifti1Image(DATA, None)
    image.set_sform(sform, 0 if sform is None else 2)
    image.set_qform(qform, 0 if qform is None else 1)
    nib.save(image, path)
    return path


def test_the_sform_comes_first_then_the_qform(tmp_path):
    shifted = AFFINE + np.outer([9, 0, 0, 0], [0, 0, 0, 1])
    for sform, qform in ((AFFINE, shifted), (None, AFFINE)):
        header = read_header(with_forms(tmp_path / "a.nii", sform, qform))
        np.testing.assert_allclose(header.grid.affine, AFFINE)


@pytest.mark.parametrize("forms", [(None, None), (AFFINE, np.diag([-1, 1, 1, 1]) @ AFFINE)])
def test_an_unknown_left_is_refused(tmp_path, forms):
    with pytest.raises(BadDataError, match="left and right"):
        read_header(with_forms(tmp_path / "a.nii", *forms))


@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_scaled_integers_with_a_fourth_axis_come_out_as_plain_floats(tmp_path, kind, name):
    image = kind((2 * (DATA - 10)).astype(np.int16)[..., None], AFFINE)
    image.header.set_slope_inter(0.5, 10)
    nib.save(image, tmp_path / name)
    written = nib.load(save_image(tmp_path / "out.nii.gz", load_image(tmp_path / name)))
    np.testing.assert_array_equal(written.get_fdata(), DATA)
    assert (written.get_data_dtype(), written.dataobj.slope) == (np.float32, 1)


def test_nan_voxels_read_as_no_signal(tmp_path):
    nib.save(nib.Nifti1Image(np.where(DATA > 400, np.nan, DATA), AFFINE), tmp_path / "a.nii")
    np.testing.assert_array_equal(load_image(tmp_path / "a.nii").data, DATA * (DATA <= 400))


def test_a_cut_gzip_is_named(tmp_path):
    nib.save(nib.Nifti1Image(DATA, AFFINE), path := tmp_path / "a.nii.gz")
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(DamagedImageError, match="a.nii.gz"):
        load_image(path)


def test_a_huge_claim_is_refused_from_the_header(tmp_path):
    header = nib.Nifti1Image(DATA, AFFINE).header
    header.set_data_shape((30000, 30000, 30000))
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(400))
    with pytest.raises(BadDataError, match="limits"):
        load_image(tmp_path / "a.nii")


@pytest.mark.parametrize(
    ("field", "value"), [("datatype", 77), ("scl_inter", np.nan), ("vox_offset", np.nan)]
)
def test_an_invalid_header_is_refused_by_name(tmp_path, field, value):
    header = nib.Nifti1Image(DATA, AFFINE).header
    header["scl_slope"], header["scl_inter"] = 2, 0
    header[field] = value
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(1000))
    with pytest.raises(BadDataError, match="a.nii has an invalid NIfTI header"):
        read_header(tmp_path / "a.nii")


def test_another_grid_is_read_by_linear_interpolation(tmp_path):
    nib.save(nib.Nifti1Image(DATA, AFFINE), tmp_path / "a.nii")
    step = np.array([[0.7, 0, 0, 0.3], [0, 0.9, 0, 0.1], [0, 0, 1.2, 0.5], [0, 0, 0, 1]])
    mask = np.ones((5, 5, 5), bool)
    expected = map_coordinates(DATA, (np.argwhere(mask) @ step[:3, :3] + step[:3, 3]).T, order=1)
    values = read_voxels(tmp_path / "a.nii", mask, Grid(mask.shape, AFFINE @ step))
    np.testing.assert_allclose(values[0], expected, rtol=1e-5)
