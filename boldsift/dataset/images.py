"""Reading and writing NIfTI images. Every image enters and leaves boldsift here."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib

from boldsift.dataset.files import atomic_path, require_file
from boldsift.dataset.volumes import Grid, Volume
from boldsift.errors import BadDataError, LeftOutError

MAX_VOXELS = 640**3
MAX_VOLUMES = 20_000
MAX_VALUES = 16_000_000_000
RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""To ITK's axes, and back."""


class DamagedImageError(LeftOutError):
    """An image's voxels end early or cannot be unpacked."""


@dataclass(frozen=True)
class Header:
    """What a checked header says of an image."""

    grid: Grid
    n_volumes: int
    time_step: float
    """The fourth spacing as it is stored, in whatever unit; 0 if nobody set it."""
    dtype: np.dtype
    offset: int
    slope: float
    intercept: float


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    opener: Any = igzip.open if path.suffix == ".gz" else open
    faults: Any = EOFError, isal_zlib.error, igzip.BadGzipFile
    try:
        with opener(require_file(path), "rb") as stream:
            yield stream
    except faults as error:
        raise DamagedImageError(
            f"{path} is cut short or damaged. Copy or convert it again."
        ) from error


def _affine(header: nib.Nifti1Header, path: Path) -> np.ndarray:
    def valid(form: Any) -> np.ndarray | None:
        try:
            affine, code = form(coded=True)
        except (ValueError, nib.spatialimages.HeaderDataError):
            return None
        usable = code > 0 and np.isfinite(affine).all() and abs(np.linalg.det(affine)) > 1e-12
        return affine if usable else None

    sform, qform = valid(header.get_sform), valid(header.get_qform)
    if sform is not None and qform is not None and np.linalg.det(sform) * np.linalg.det(qform) < 0:
        raise BadDataError(
            f"{path}: its qform and sform disagree on left and right. Find which one is right "
            "and copy it over the other, or convert the scan again."
        )
    affine = sform if sform is not None else qform
    if affine is None:
        raise BadDataError(
            f"{path} has neither a valid sform nor a valid qform, so left and right are unknown. "
            "Convert the scan again."
        )
    millimetres = {1: 1000.0, 3: 0.001}.get(int(header["xyzt_units"]) & 7, 1.0)
    return np.diag([millimetres] * 3 + [1.0]) @ affine


def read_header(path: Path) -> Header:
    """Read and check a NIfTI-1 or NIfTI-2 header, without touching the voxels."""
    with _opened(path) as stream:
        block = stream.read(540)
    kind: Any = next(
        (kind for kind in (nib.Nifti1Header, nib.Nifti2Header) if kind.may_contain_header(block)),
        None,
    )
    if kind is None:
        raise BadDataError(f"{path} is empty or not a NIfTI image. Fetch or convert it again.")
    try:
        return _checked(kind(block[: kind.sizeof_hdr], check=False), path)
    except (KeyError, ValueError, nib.spatialimages.HeaderDataError) as error:
        raise BadDataError(
            f"{path} has an invalid NIfTI header ({error}). Convert the scan again."
        ) from error


def _checked(header: nib.Nifti1Header, path: Path) -> Header:
    shape = (*(int(size) for size in header.get_data_shape()), 1, 1, 1)
    n_voxels, n_volumes = math.prod(shape[:3]), math.prod(shape[3:])
    if n_voxels > MAX_VOXELS or n_volumes > MAX_VOLUMES or n_voxels * n_volumes > MAX_VALUES:
        raise BadDataError(
            f"{path} claims {n_voxels:,} voxels in {n_volumes:,} volumes. The limits are "
            f"{MAX_VOXELS:,} voxels, {MAX_VOLUMES:,} volumes and {MAX_VALUES:,} values in all. "
            "Check the header, or crop the image."
        )
    if min(shape) < 1 or header.get_data_dtype().kind not in "iuf":
        raise BadDataError(f"{path} holds no real-valued voxels. Convert the scan again.")
    slope, intercept = header.get_slope_inter()
    time_step, has_time_unit = float(header["pixdim"][4]), int(header["xyzt_units"]) & 56
    return Header(
        Grid(shape[:3], _affine(header, path)),
        n_volumes,
        time_step if time_step > 0 and (has_time_unit or time_step != 1) else 0.0,
        header.get_data_dtype(),
        max(int(header["vox_offset"]), header.single_vox_offset),
        slope or 1.0,
        intercept or 0.0,
    )


def iter_volumes(path: Path, missing: float = 0) -> Iterator[np.ndarray]:
    """Yield an image's volumes one at a time, as stored: float32, with ``missing`` for NaN."""
    header = read_header(path)
    size = math.prod(header.grid.shape) * header.dtype.itemsize
    with _opened(path) as stream:
        stream.read(header.offset)
        for _ in range(header.n_volumes):
            if len(block := stream.read(size)) < size:
                raise EOFError
            values = np.frombuffer(block, header.dtype).astype(np.float32)
            if (header.slope, header.intercept) != (1, 0):
                values *= header.slope
                values += header.intercept
            if header.dtype.kind == "f":
                values[~np.isfinite(values)] = missing
            yield values.reshape(header.grid.shape, order="F")
        stream.read(1)  # Reaching the end makes gzip verify its checksum.


def load_image(path: Path) -> Volume:
    """Read a whole image as stored. It is 3D if it has one volume, else 4D in Fortran order."""
    header = read_header(path)
    if header.n_volumes == 1:
        (data,) = iter_volumes(path)
        return Volume(data, header.grid.affine)
    data = np.empty((*header.grid.shape, header.n_volumes), np.float32, order="F")
    for index, volume in enumerate(iter_volumes(path)):
        data[..., index] = volume
    return Volume(data, header.grid.affine)


def save_volumes(
    path: Path,
    volumes: Iterable[np.ndarray],
    grid: Grid,
    n_volumes: int | None = None,
    repetition_time: float | None = None,
    dtype: type = np.float32,
) -> Path:
    """Write an image volume by volume. It is 3D if ``n_volumes`` is ``None``."""
    header = nib.Nifti1Header()
    header.set_data_dtype(dtype)
    header.set_data_shape(grid.shape if n_volumes is None else (*grid.shape, n_volumes))
    header.set_qform(grid.affine, code="aligned")
    header.set_sform(grid.affine, code="aligned")
    header.set_xyzt_units("mm", "sec")
    header["pixdim"][4] = repetition_time or 1.0
    header.set_data_offset(header.single_vox_offset)
    with atomic_path(path) as partial, partial.open("wb") as file:
        # No name or time in the gzip header, so that equal voxels give equal bytes.
        stream: Any = igzip.IGzipFile("", "wb", 1, file, mtime=0) if path.suffix == ".gz" else file
        with stream:
            header.write_to(stream)
            for volume in volumes:
                stream.write(np.asarray(volume, dtype).tobytes(order="F"))
    return path


def save_image(path: Path, image: Volume, repetition_time: float | None = None) -> Path:
    """Write masks as uint8, other whole numbers as int32, and the rest as float32."""
    data = image.data
    dtype = {"b": np.uint8, "i": np.int32, "u": np.int32}.get(data.dtype.kind, np.float32)
    if data.ndim == 3:
        return save_volumes(path, [data], image.grid, dtype=dtype)
    return save_volumes(
        path, np.moveaxis(data, 3, 0), image.grid, data.shape[3], repetition_time, dtype
    )
