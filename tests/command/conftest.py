import shutil

import pytest

from boldsift.simulation import simulate_parcel_study


@pytest.fixture(scope="session")
def parcel_study(boldsift, tmp_path_factory):
    """Twenty-four people's parcel series, with the participant level done. Do not change it."""
    folder = tmp_path_factory.mktemp("parcels")
    simulate_parcel_study(folder / "bids", 12, n_sites=2)
    boldsift(folder / "bids", folder / "out", "participant")
    return folder


@pytest.fixture
def parcels(parcel_study, tmp_path):
    """A copy of that study and of its outputs."""
    shutil.copytree(parcel_study, tmp_path / "copy", ignore=shutil.ignore_patterns(".work"))
    return tmp_path / "copy/bids", tmp_path / "copy/out"
