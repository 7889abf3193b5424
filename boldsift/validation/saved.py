"""Models on disk: JSON and plain arrays with a format version, and never a pickle."""

import hashlib
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from boldsift import __version__
from boldsift.dataset.files import read_json, require_file, write_arrays, write_json
from boldsift.errors import BadDataError
from boldsift.settings import Settings
from boldsift.validation.adjustment import Adjustment
from boldsift.validation.candidates import Candidates
from boldsift.validation.model import Member, Model, Reduction, Trained, Weights
from boldsift.validation.preparation import Arrays, Preparation

FORMAT_VERSION = 1
_TRAINING_ARRAYS = ("rows", "labels", "groups")


def _array_fields(record: Any) -> Arrays:
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


def member_arrays(member: Member) -> Arrays:
    """Give every fitted number of a member, under names such as ``adjustment.means``."""
    parts = {
        "representation": member.preparation.state,
        "adjustment": _array_fields(member.preparation.adjustment),
        "reduction": _array_fields(member.reduction),
        "learner": _array_fields(member.learner),
    }
    return {f"{part}.{name}": array for part, own in parts.items() for name, array in own.items()}


def _digest(arrays: Mapping[str, np.ndarray]) -> str:
    checksum = hashlib.sha256()
    for name in sorted(arrays):
        checksum.update(name.encode() + arrays[name].tobytes())
    return checksum.hexdigest()


def _describe(member: Member) -> dict[str, Any]:
    description = {
        "name": member.name,
        "weight": member.weight,
        "gain": member.gain,
        "kind": member.preparation.kind,
        "n_inputs": member.preparation.n_inputs,
    }
    if isinstance(learner := member.learner, Trained):
        description["learner"] = {
            "name": learner.candidates.learner,
            "classify": learner.candidates.classify,
            "arguments": learner.candidates.learner_arguments | learner.parameters,
        }
    return description


def holds_training_rows(model: Model) -> bool:
    """Tell whether saving the model discloses the training people's features and targets."""
    return any(isinstance(member.learner, Trained) for member in model.members)


def save_model(
    folder: Path, model: Model, about: Mapping[str, Any], inputs: Sequence[Arrays]
) -> None:
    """Write a model, with what is known ``about`` its study and each member's ``inputs``."""
    members = []
    for number, (member, own) in enumerate(zip(model.members, inputs, strict=True), 1):
        arrays = member_arrays(member) | {f"input.{name}": array for name, array in own.items()}
        write_arrays(folder / f"member-{number}.npz", arrays)
        members.append(_describe(member) | {"sha256": _digest(arrays)})
    settings = {
        "random_seed": model.settings.random_seed,
        "prediction": {"tangent_shrinkage": model.settings.prediction.tangent_shrinkage},
        "ica": model.settings.ica.model_dump(exclude_defaults=True),
    }
    content = {
        "format_version": FORMAT_VERSION,
        "boldsift_version": __version__,
        "holds_training_rows": holds_training_rows(model),
        **about,
        "offsets": model.offsets,
        "settings": settings,
        "members": members,
    }
    write_json(folder / "model.json", content)


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Turn whatever a damaged model raises into one message."""
    try:
        yield
    except (LookupError, TypeError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise BadDataError(
            f"The model in {folder} is damaged or incomplete ({type(error).__name__}: {error}). "
            "Copy the whole model folder again."
        ) from error


def read_description(folder: Path) -> dict[str, Any]:
    """Read ``model.json``, and refuse a format that this release does not know."""
    description = read_json(folder / "model.json")
    if (version := description.get("format_version")) != FORMAT_VERSION:
        raise BadDataError(
            f"{folder / 'model.json'} has format version {version}, and this boldsift reads "
            f"version {FORMAT_VERSION}. Install the release that made the model, or a later one."
        )
    return description


def _parts(path: Path, digest: str) -> dict[str, Arrays]:
    with np.load(require_file(path), allow_pickle=False) as stored:
        arrays = dict(stored)
    if _digest(arrays) != digest:
        raise ValueError(f"{path.name} is not the file that model.json describes")
    parts: dict[str, Arrays] = {"representation": {}, "reduction": {}, "input": {}}
    for key, array in arrays.items():
        part, _, name = key.partition(".")
        parts.setdefault(part, {})[name] = array
    return parts


def _member(about: Mapping[str, Any], parts: dict[str, Arrays], seed: int, n_scores: int) -> Member:
    learner: Weights | Trained
    if own := about.get("learner"):
        candidates = Candidates(own["name"], own["classify"], seed)
        rows, labels, groups = (parts["learner"][name] for name in _TRAINING_ARRAYS)
        learner = Trained(candidates, own["arguments"], rows, labels, groups, n_scores)
    else:
        learner = Weights(**parts["learner"])
    adjustment = Adjustment(**parts["adjustment"])
    preparation = Preparation(about["kind"], parts["representation"], adjustment, about["n_inputs"])
    reduction = Reduction(**parts["reduction"])
    return Member(
        about["name"], preparation, reduction, learner, None, about["weight"], about["gain"]
    )


def load_model(folder: Path) -> tuple[Model, dict[str, Any], list[Arrays]]:
    """Open a saved model; also give its description and each member's inputs, as they were saved.

    A learner that is not linear is trained again, from the rows and the seed that were saved.
    """
    description = read_description(folder)
    with reading(folder):
        settings, offsets = Settings(**description["settings"]), np.array(description["offsets"])
        members, inputs = [], []
        for number, about in enumerate(description["members"], 1):
            parts = _parts(folder / f"member-{number}.npz", about["sha256"])
            members.append(_member(about, parts, settings.random_seed, len(offsets)))
            inputs.append(parts["input"])
        return Model(tuple(members), offsets, settings), description, inputs
