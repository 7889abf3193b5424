"""What every stage is given besides its data."""

from dataclasses import dataclass
from pathlib import Path

from boldsift.settings import Settings


@dataclass(frozen=True)
class Context:
    """The settings and folders of one step."""

    settings: Settings
    """A step is repeated only when a setting that it read has changed."""
    output_dir: Path
    """``OUTPUT_DIR`` for a participant, ``OUTPUT_DIR/group/NAME`` for the group."""
    scratch: Path
    """The step's own folder in the work folder. Its ``.npy`` and ``.nii`` files go on success."""
