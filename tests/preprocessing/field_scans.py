"""Each kind of field map, made from a known field."""

import numpy as np

from boldsift.dataset.records import FieldMap
from boldsift.dataset.volumes import Volume
from boldsift.stages.motion import estimate_motion
from tests.preprocessing import bold_scans as scans

ECHO_TIMES = (0.005, 0.02)  # Far enough apart for the known field to wrap.


def encoding(direction):
    return {"PhaseEncodingDirection": direction, "TotalReadoutTime": scans.READOUT_TIME}


def opposite(direction):
    return direction[0] + "-" * (len(direction) == 1)


def make_fieldmap(kind, folder, head, hertz, direction):
    def save(name, data, **metadata):
        return scans.scan(folder / f"{name}.nii", Volume(data, head.affine), **metadata)

    def phase(radians):
        noise = np.random.default_rng(0).uniform(0, 2 * np.pi, radians.shape)
        return (
            np.floor(np.where(head.data > 100, radians, noise) / (2 * np.pi) % 1 * 4096 + 2048)
            % 4096
        )

    if kind in ("epi", "epi-alone"):
        ways = [opposite(direction), direction][: 1 if kind == "epi-alone" else 2]
        images = [
            save(way, scans.distorted(head, hertz, way).data, **encoding(way)) for way in ways
        ]
        return FieldMap("epi", tuple(images))
    early, late = ECHO_TIMES
    if kind == "phasediff":
        change = phase(2 * np.pi * hertz * (late - early))
        images = [save("phasediff", change, EchoTime1=early, EchoTime2=late)]
    elif kind == "phases":
        coil = scans.world(head.grid)[..., 0] / 40
        images = [
            save(f"p{t}", phase(coil + 2 * np.pi * hertz * t), EchoTime=t) for t in ECHO_TIMES
        ]
    else:
        images = [save("fieldmap", 2 * np.pi * hertz, Units="rad/s")]
    return FieldMap(kind, tuple(images), save("magnitude", head.data))


def correct(folder, head, direction, fieldmap):
    """Give the outcome for a run of ``head`` under the known field."""
    warped = scans.distorted(head, scans.known_field(head.grid), direction)
    run = scans.raw_run(folder, [warped] * 5, encoding(direction), fieldmap=fieldmap)
    return estimate_motion(scans.context(folder), run), warped
