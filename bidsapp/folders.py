"""The input, output and work folders: checking them, and describing the output as a dataset."""

import os
from pathlib import Path

from boldsift import __version__
from boldsift.dataset.files import read_json, write_json, write_text
from boldsift.errors import MissingInputError, NotWritableError, UsageError
from boldsift.settings import Settings

# Files that BIDS has no rule for yet.
_IGNORED = """\
*.html
logs
log
group
decoding
*_atlas-*
*_design.tsv
*_samples.*
*_components.*
*_xfm.*
*_boldref.*
*_boldmap.*
*_statmap.*
*_timeseries.*
*_quality.json
*_T2starmap.*
"""


def work_folder(output_dir: Path, settings: Settings) -> Path:
    """Where receipts and scratch files go."""
    return (settings.work_dir or output_dir / ".work").resolve()


def check_folders(bids_dir: Path, output_dir: Path, settings: Settings) -> None:
    """Refuse to write inside the input, into another dataset, or where it is not allowed."""
    inputs = [bids_dir, *filter(None, [settings.derivatives])]
    for source in inputs:
        if not source.is_dir():
            raise MissingInputError(f"{source} is not a folder. Check the path, and any mounts.")
    for folder in (output_dir, work_folder(output_dir, settings)):
        for source in map(Path.resolve, inputs):
            if folder.is_relative_to(source) and source / "derivatives" not in folder.parents:
                raise UsageError(
                    f"{folder} is inside the input, which boldsift never writes to. Choose a "
                    f"folder outside it, or {bids_dir / 'derivatives' / 'boldsift'}."
                )
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            raise NotWritableError(
                f"Cannot write {folder}: {nearest} is not a writable folder. Choose another. In a "
                "container, mount it and run as its owner, with --user $(id -u)."
            )
    description = output_dir / "dataset_description.json"
    if description.exists() and "boldsift" not in str(read_json(description).get("GeneratedBy")):
        raise UsageError(
            f"{output_dir} holds another dataset, whose files boldsift could overwrite. Choose a "
            "new output folder."
        )


def describe_output(output_dir: Path) -> None:
    """Make the output folder a BIDS derivative dataset. What a user added to it stays."""
    if not (path := output_dir / "dataset_description.json").exists():
        description = {
            "Name": "boldsift outputs",
            "BIDSVersion": "1.10.0",
            "DatasetType": "derivative",
            "GeneratedBy": [{"Name": "boldsift", "Version": __version__}],
        }
        write_json(path, description)
    if not (path := output_dir / ".bidsignore").exists():
        write_text(path, _IGNORED)
