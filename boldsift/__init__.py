"""From raw fMRI scans to group statistics and predictions that cannot leak test data."""

from boldsift.caches import prepare_caches

__version__ = "0.1.0"

prepare_caches()
