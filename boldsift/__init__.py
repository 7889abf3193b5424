"""From raw fMRI scans to group statistics and predictions that cannot leak test data."""

__version__ = "0.1.0"
