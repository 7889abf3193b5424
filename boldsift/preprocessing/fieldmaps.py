"""From each kind of BIDS field map to a field in Hz."""

import numpy as np
from scipy import ndimage

from boldsift.dataset.images import iter_volumes, read_header
from boldsift.dataset.records import FieldMap, Scan
from boldsift.dataset.timing import positive_number
from boldsift.dataset.volumes import Volume
from boldsift.preprocessing.blurring import coarsened
from boldsift.preprocessing.coregistration import foreground
from boldsift.preprocessing.distortion import Field, UnusableFieldMapError, read_readout
from boldsift.preprocessing.opposite_encoding import Encoded, field_from_opposites

_HERTZ_PER_UNIT = {"Hz": 1.0, "rad/s": 1 / (2 * np.pi), "T": 42.577478e6}
_SMOOTHING_MM = 4.0
_SPIKE_HERTZ = 15.0


def measure_field(fieldmap: FieldMap, run: Encoded) -> Field:
    """Estimate the field. ``run`` stands in for a missing magnitude image or opposite EPI."""
    if fieldmap.kind == "epi":
        images = [Encoded(mean_image(scan), read_readout(scan)) for scan in fieldmap.scans]
        return field_from_opposites(images, run)

    first = fieldmap.scans[0]
    measured = mean_image(first).canonical()
    magnitude = mean_image(fieldmap.magnitude).canonical() if fieldmap.magnitude else None
    tissue = foreground((magnitude or run.image).resampled(measured.grid).data)
    if fieldmap.kind == "fieldmap":
        hertz = measured.data * _hertz_per_unit(first)
        if np.count_nonzero(hertz[tissue]) > 0.5 * np.count_nonzero(tissue):
            # Converters put zeros where they have masked the field.
            tissue &= hertz != 0
    else:
        phase, seconds = _phase_change(fieldmap, measured)
        tissue = _largest_part(tissue)
        hertz = _unwrapped(phase, tissue) / (2 * np.pi * seconds)
    return Field(_extended(Volume(hertz, measured.affine), tissue), magnitude)


def mean_image(scan: Scan) -> Volume:
    """Average an image's volumes."""
    header = read_header(scan.path)
    total = sum(iter_volumes(scan.path), np.zeros(header.grid.shape, np.float32))
    return Volume(total / header.n_volumes, header.grid.affine)


def _hertz_per_unit(scan: Scan) -> float:
    units = str(scan.metadata.get("Units"))
    if units not in _HERTZ_PER_UNIT:
        raise UnusableFieldMapError(f"the Units of {scan.path.name} must be Hz, rad/s or T")
    return _HERTZ_PER_UNIT[units]


def _phase_change(fieldmap: FieldMap, first: Volume) -> tuple[np.ndarray, float]:
    """The wrapped change of phase between two echoes, and the time between them."""
    scans = fieldmap.scans
    phase = to_radians(first.data)
    if fieldmap.kind == "phasediff":
        early, late = (positive_number(scans[0], key) for key in ("EchoTime1", "EchoTime2"))
    else:
        early, late = (positive_number(scan, "EchoTime") for scan in scans)
        phase = to_radians(mean_image(scans[1]).resampled(first.grid, 0).data) - phase
    if early is None or late is None or not 0 < abs(late - early) < 0.1:
        raise UnusableFieldMapError(
            f"{scans[0].path.name} needs two different echo times, in seconds"
        )
    return (phase + np.pi) % (2 * np.pi) - np.pi, late - early


def to_radians(phase: np.ndarray) -> np.ndarray:
    """Scale a phase image: radians, milliradians, or whole numbers that span one turn."""
    low, peak = float(phase.min()), float(np.abs(phase).max())
    if peak < 2.01 * np.pi:
        return phase
    if low < 0 and abs(peak / (1000 * np.pi) - 1) < 0.001:
        return phase / 1000
    # Noise fills the range, so its end is near a power of two. If it does not, assume 12 bits.
    full = 2.0 ** np.ceil(np.log2(peak))
    if peak < 0.99 * full:
        full = max(peak, 4096)
    return phase * (np.pi / full) if low < 0 else phase * (2 * np.pi / full) - np.pi


def _largest_part(mask: np.ndarray) -> np.ndarray:
    parts, _ = ndimage.label(mask)
    return mask & (parts == np.bincount(parts[mask], minlength=1).argmax())


def _unwrapped(phase: np.ndarray, tissue: np.ndarray) -> np.ndarray:
    """Unwrap, choosing the whole number of turns that leaves the head nearest to resonance."""
    from skimage.restoration import unwrap_phase

    if not tissue.any():
        return phase
    # The algorithm treats the array's border at random, so keep tissue away from it.
    padded = np.ma.array(np.pad(phase, 1, "edge"), mask=~np.pad(tissue, 1))
    unwrapped = unwrap_phase(padded, rng=0).data[1:-1, 1:-1, 1:-1]
    return unwrapped - 2 * np.pi * np.round(np.median(unwrapped[tissue]) / (2 * np.pi))


def _extended(field: Volume, tissue: np.ndarray) -> Volume:
    """Carry the field outwards from the tissue, and smooth away its noise."""
    if not tissue.any():
        raise UnusableFieldMapError("it shows no tissue")
    nearest = ndimage.distance_transform_edt(
        ~tissue, field.grid.spacing.round(3), return_distances=False, return_indices=True
    )
    filled = field.data[tuple(nearest)]
    # The median would flatten true peaks, so it replaces only the spikes of failed unwrapping.
    usual = ndimage.median_filter(filled, 3)
    filled = np.where(np.abs(filled - usual) > _SPIKE_HERTZ, usual, filled)
    return coarsened(Volume(filled, field.affine), 0, _SMOOTHING_MM)
