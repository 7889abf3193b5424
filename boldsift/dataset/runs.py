"""Telling the three kinds of input apart, and describing a run of each from its files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from boldsift.dataset.confounds import run_confounds
from boldsift.dataset.fieldmaps import find_fieldmap
from boldsift.dataset.files import require_file
from boldsift.dataset.filters import Filters
from boldsift.dataset.images import read_header
from boldsift.dataset.index import DatasetIndex, File
from boldsift.dataset.names import (
    OWN_SPACES,
    Entities,
    natural_order,
    run_entities,
    same_label,
    space_name,
    stem,
)
from boldsift.dataset.records import ParcelRun, PreparedRun, RawRun, Scan
from boldsift.dataset.timing import read_echo_times, read_slice_times, read_timing, repetition_time
from boldsift.errors import BadDataError, InvalidDatasetError, LeftOutError, UsageError
from boldsift.settings import DEFAULT_ATLAS, DEFAULT_SPACE, Settings

Kind = Literal["preprocessed", "parcels", "raw"]
KINDS: tuple[Kind, ...] = ("preprocessed", "parcels", "raw")

_SPACE_PREFERENCE = (DEFAULT_SPACE, "MNI152NLin2009cAsym", "MNI152NLin6Asym")


def kind_of(file: File) -> Kind | None:
    """Tell which kind of run a file of a ``func`` folder holds, if any."""
    entities = file.entities
    if file.is_image("bold"):
        if entities.get("desc") == "preproc":
            return "preprocessed"
        return None if {"desc", "space"} & set(entities) else "raw"
    is_series = (file.suffix, file.extension) == ("timeseries", ".tsv")
    is_mean = entities.get("stat", "mean") == "mean"
    return "parcels" if is_series and is_mean and {"atlas", "seg"} & set(entities) else None


def _space_rank(file: File) -> tuple[object, ...]:
    space = file.entities.get("space", "")
    return (
        OWN_SPACES.index(space) if space in OWN_SPACES else -1,
        (*_SPACE_PREFERENCE, space).index(space),
        not space.startswith("MNI152"),
        "echo" in file.entities,
        not same_label("res", file.entities.get("res"), "2"),
        natural_order(file.name),
    )


def _refuse_twins(files: Sequence[File], remedy: str = "Remove one of them.") -> None:
    if len(files) > 1:
        raise InvalidDatasetError(f"{files[0].path} and {files[1].name} name one run. {remedy}")


def _check_echoes(echoes: Sequence[Scan]) -> None:
    first = read_header(echoes[0].path)
    for echo in echoes[1:]:
        header = read_header(echo.path)
        if not header.grid.matches(first.grid):
            raise BadDataError(
                f"{echo.path} needs the same grid as the run's other echoes. Correct it, or "
                "choose one echo with --bids-filter-file."
            )
        if header.n_volumes != first.n_volumes:
            raise LeftOutError(f"{echo.path.name} differs in length from the run's other echoes.")


@dataclass(frozen=True)
class RunReader:
    """Describes runs from headers and tables. ``raw`` is ``data`` unless derivatives are given."""

    raw: DatasetIndex
    data: DatasetIndex
    filters: Filters
    settings: Settings

    def run(self, kind: Kind, files: Sequence[File]) -> RawRun | PreparedRun | ParcelRun:
        """Describe the run that these files, all of one kind, belong to."""
        if kind == "raw":
            return self._raw_run(files)
        return self._parcel_run(files) if kind == "parcels" else self._preprocessed_run(files)

    def _raw_run(self, files: Sequence[File]) -> RawRun:
        """Describe a raw run from the files of its echoes."""
        entities = run_entities(files[0].entities)
        for echo in {file.entities.get("echo") for file in files}:
            _refuse_twins([file for file in files if file.entities.get("echo") in (echo, None)])
        echoes = [self.raw.scan(file) for file in files]
        if len(echoes) > 1:
            _check_echoes(echoes)
            echoes = [echoes[index] for index in read_echo_times(echoes).argsort()]
        header = read_header(echoes[0].path)
        timing = read_timing(echoes[0], header)
        slice_times, slice_axis = read_slice_times(echoes[0], header, timing)
        # Scans that are turned off are not looked for, so they need no content.
        options, fieldmap = self.settings.preprocessing, None
        if options.fieldmaps:
            fieldmap = find_fieldmap(self.raw, self.filters, entities, echoes[0])
        return RawRun(
            entities,
            tuple(echoes),
            timing,
            slice_times,
            slice_axis,
            sbref=self._single_band(files[0].entities) if options.sbref else None,
            fieldmap=fieldmap,
            events=self.raw.events(files[0].entities),
        )

    def _single_band(self, entities: Entities) -> Scan | None:
        for file in self.raw.files(entities["sub"], "func"):
            is_chosen = file.is_image("sbref") and self.filters.allow("sbref", file.entities)
            if is_chosen and file.applies_to(entities | {"part": "mag"}):
                read_header(file.path)
                return self.raw.scan(file)
        return None

    def _preprocessed_run(self, files: Sequence[File]) -> PreparedRun:
        """Describe a run in the best of its spaces. Without a mask, ``mask`` names the BOLD."""
        file = self._in_one_space(files)[0]
        own = self.data.scan(file)
        inherited = self.raw.metadata(run_entities(file.entities), "bold")
        scan = Scan(file.path, inherited | own.metadata)
        masks = [
            other.path
            for other in self.data.files(file.entities["sub"], "func")
            if other.is_image("mask")
            and "brain" in (other.entities.get("desc"), other.entities.get("label"))
            and _place(other.entities) == _place(file.entities)
        ]
        for mask in masks[:1]:
            read_header(mask)
        run = PreparedRun(
            _with_space(file.entities),
            file.path,
            masks[0] if masks else file.path,
            read_timing(scan, read_header(file.path)),
            confounds=self._confounds(file.entities),
            events=self.raw.events(file.entities) or self.data.events(file.entities),
        )
        run_confounds(run)
        return run

    def _parcel_run(self, files: Sequence[File]) -> ParcelRun:
        """Describe a run's parcel series, of every atlas or of those that ``--atlas`` names."""
        files = self._in_one_space(files)
        by_atlas: dict[str, list[File]] = {}
        for file in files:
            by_atlas.setdefault(file.entities.get("atlas") or file.entities["seg"], []).append(file)
        if self.settings.atlas != (DEFAULT_ATLAS,):
            if absent := [str(name) for name in self.settings.atlas if name not in by_atlas]:
                raise UsageError(
                    f"{files[0].folder} has no series of the atlas {absent[0]}. Parcel series "
                    f"cannot be cut again: choose among {', '.join(by_atlas)}."
                )
            by_atlas = {str(name): by_atlas[str(name)] for name in self.settings.atlas}
        for twins in by_atlas.values():
            _refuse_twins(twins, "Choose one with --bids-filter-file, as by its desc.")
        tables = {name: require_file(twins[0].path) for name, twins in by_atlas.items()}
        inherited = self.raw.metadata(run_entities(files[0].entities), "bold")
        scan = Scan(files[0].path, inherited | self.data.scan(files[0]).metadata)
        return ParcelRun(
            _with_space(files[0].entities),
            tables,
            repetition_time(scan),
            self._confounds(files[0].entities),
        )

    def _in_one_space(self, files: Sequence[File]) -> list[File]:
        wanted = self.settings.output_space
        spaces = sorted({space_name(file.entities) for file in files})
        if wanted != DEFAULT_SPACE and wanted not in spaces:
            raise UsageError(
                f"{files[0].folder} has no data in the space {wanted}, and preprocessed data is "
                f"not registered again. Choose --output-space among: {', '.join(spaces)}."
            )
        best = min(files, key=lambda file: (space_name(file.entities) != wanted, _space_rank(file)))
        others = [file for file in files if file is not best]
        return [best, *(file for file in others if _place(file.entities) == _place(best.entities))]

    def _confounds(self, entities: Entities) -> Path | None:
        wanted = run_entities(entities) | {"desc": "confounds"}
        for suffix in ("timeseries", "regressors"):
            for file in reversed(self.data.inherited(wanted, suffix, ".tsv")):
                if "desc" in file.entities and _place(file.entities) == _place(wanted):
                    return require_file(file.path)
        return None


def run_key(entities: Entities) -> str:
    """Name a run so that ``run-01`` and ``run-1`` are equal."""
    return re.sub(r"_run-0+(?=\d)", "_run-", stem(run_entities(entities)))


def _place(entities: Entities) -> tuple[str | None, ...]:
    return run_key(entities), entities.get("space"), entities.get("cohort"), entities.get("res")


def _with_space(entities: Entities) -> Entities:
    return run_entities(entities) | ({"space": entities["space"]} if "space" in entities else {})
