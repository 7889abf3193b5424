import nibabel as nib
import numpy as np
import pytest
from nilearn import datasets
from scipy.spatial.distance import cdist

from boldsift.dataset.atlases import load_atlas
from boldsift.dataset.places import name_places
from boldsift.dataset.templates import template_grid
from boldsift.dataset.volumes import Grid
from boldsift.errors import BadDataError, MissingInputError, UsageError
from boldsift.settings import DEFAULT_SPACE

AFFINE = nib.affines.from_matvec(4 * np.eye(3), [-18, -18, -18])
GRID = Grid((10, 10, 10), AFFINE)


def two_blocks(path, axes="RAS"):
    """Label 7 on the left and label 3 on the right."""
    labels = np.zeros(GRID.shape, np.int16)
    labels[1:3, 2:8, 2:8], labels[6:9, 2:8, 2:8] = 7, 3
    order = nib.orientations
    change = order.ornt_transform(order.axcodes2ornt("RAS"), order.axcodes2ornt(axes))
    nib.Nifti1Image(labels, AFFINE).as_reoriented(change).to_filename(path)
    return labels


@pytest.mark.parametrize(
    ("name", "fetch"),
    [
        ("Seitzman300", datasets.fetch_coords_seitzman_2018),
        ("Power264", datasets.fetch_coords_power_2011),
        ("Dosenbach160", datasets.fetch_coords_dosenbach_2010),
    ],
)
def test_spheres_are_nilearns_with_unique_names(name, fetch):
    atlas = load_atlas(name)
    np.testing.assert_allclose(atlas.coordinates, fetch().rois[["x", "y", "z"]])
    assert len(set(atlas.regions)) == len(atlas.regions) == int(name[-3:])


def test_a_sphere_holds_the_voxels_within_its_radius_and_never_none():
    atlas, grid = load_atlas("Seitzman300"), template_grid(DEFAULT_SPACE, 8)
    distance = cdist(atlas.coordinates, grid.to_world(np.argwhere(np.ones(grid.shape))))
    limit = np.maximum(atlas.radii, distance.min(axis=1))[:, None]
    assert (limit[:, 0] > atlas.radii).any()
    np.testing.assert_array_equal(
        atlas.members(grid, DEFAULT_SPACE).toarray(), distance <= limit + 1e-4
    )


@pytest.mark.parametrize("axes", ["RAS", "LAS", "PSL"])
def test_a_label_image_keeps_its_sides_however_it_is_stored(tmp_path, axes):
    labels = two_blocks(tmp_path / "my atlas.nii.gz", axes)
    atlas = load_atlas(tmp_path / "my atlas.nii.gz")
    assert (atlas.name, atlas.regions) == ("myatlas", ("region_3", "region_7"))
    np.testing.assert_allclose(atlas.coordinates, [(10, 0, 0), (-12, 0, 0)])
    expected = [labels.ravel() == 3, labels.ravel() == 7]
    np.testing.assert_array_equal(atlas.members(GRID, DEFAULT_SPACE).toarray(), expected)
    two_blocks(tmp_path / "plain.nii")
    assert atlas.digest == load_atlas(tmp_path / "plain.nii").digest


def test_a_table_names_the_regions_and_fixes_their_list(tmp_path):
    image = tmp_path / "space-MNI152NLin6Asym_atlas-Mine_res-02_dseg.nii.gz"
    two_blocks(image)
    table = tmp_path / "atlas-Mine_dseg.tsv"
    table.write_text("index\tname\n0\tair\n7\tleft\n5\tlost\n3\tright\n")
    atlas = load_atlas(image)
    assert (atlas.name, atlas.regions) == ("Mine", ("right", "lost", "left"))
    assert atlas.members(GRID, DEFAULT_SPACE).sum(axis=1).tolist() == [108, 0, 72]
    places = name_places([(-12, 0, 0), (1, 0, 0), (50, 0, 0)], [image], DEFAULT_SPACE)
    assert places[:2] == ["left", "near right"] and "Seitzman node" in places[2]
    table.write_text("index\tname\n7\tleft\n")
    with pytest.raises(BadDataError, match="no row for label 3"):
        load_atlas(image)


def test_a_typed_table_is_found_beside_an_image_with_a_dot_in_its_name(tmp_path):
    two_blocks(image := tmp_path / "lobes_1.5mm.nii.gz")
    table = tmp_path / "lobes_1.5mm.tsv"
    table.write_text("Index\tName\tNetwork\n3\tright\xa0 lobe\tA\n7\tleft\tB\n", "utf-8")
    atlas = load_atlas(image)
    assert (atlas.regions, atlas.networks) == (("right lobe", "left"), ("A", "B"))


def test_a_table_that_was_not_fetched_is_not_passed_over(tmp_path):
    two_blocks(tmp_path / "lobes.nii")
    (tmp_path / "lobes.tsv").symlink_to("absent")
    with pytest.raises(MissingInputError, match="datalad get"):
        load_atlas(tmp_path / "lobes.nii")


def test_another_space_is_refused_unless_a_transform_leads_there(tmp_path):
    image = tmp_path / "tpl-MNI152NLin6Asym_atlas-Mine_dseg.nii.gz"
    labels = two_blocks(image)
    atlas = load_atlas(image)
    assert "world coordinates" in atlas.note(DEFAULT_SPACE) and not atlas.note("MNI152NLin6Asym")
    with pytest.raises(UsageError, match="the data is in T1w"):
        atlas.members(GRID, "T1w")
    carried = atlas.members(GRID, "T1w", to_template=lambda points: points + (0, 0, 4))
    np.testing.assert_array_equal(carried.toarray()[0], np.roll(labels == 3, -1, axis=2).ravel())


def test_what_is_no_atlas_is_refused(tmp_path):
    nib.Nifti1Image(np.full(GRID.shape, 1.5, np.float32), AFFINE).to_filename(tmp_path / "p.nii")
    with pytest.raises(BadDataError, match="not a label image"):
        load_atlas(tmp_path / "p.nii")
    with pytest.raises(UsageError, match="Seitzman300"):
        load_atlas("Brodmann")
