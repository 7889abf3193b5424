import tempfile
from pathlib import Path

import pytest

from boldsift.simulation import simulate_raw_study
from tests.shipping.small_study import LEVELS, PEOPLE_IN_A_GROUP


@pytest.fixture(scope="session")
def open_folder():
    """Scratch space that other users can reach, unlike pytest's own."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture(scope="session")
def study(open_folder):
    simulate_raw_study(open_folder / "bids", PEOPLE_IN_A_GROUP)
    return open_folder / "bids"


@pytest.fixture(scope="session")
def local_results(boldsift, study, open_folder):
    """Both levels, run by the plain install."""
    for words in LEVELS:
        boldsift(study, open_folder / "local", *words)
    return open_folder / "local"
