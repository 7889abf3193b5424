"""Writing a preprocessed run's files, under the names that fMRIPrep gives them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from boldsift.dataset.confounds import Confounds
from boldsift.dataset.files import write_json, write_text
from boldsift.dataset.images import RAS_TO_LPS, save_image, save_volumes
from boldsift.dataset.names import Entities, derivative_path, sidecar_path
from boldsift.dataset.records import Timing
from boldsift.dataset.tables import write_table
from boldsift.dataset.templates import is_mni152
from boldsift.dataset.volumes import Volume


@dataclass(frozen=True)
class RunWriter:
    """Names and writes the files of one run in one space."""

    output_dir: Path
    entities: Entities
    space: str

    @property
    def shared(self) -> dict[str, Any]:
        """What every image's sidecar says: BIDS wants a reference for a space it may not know."""
        if self.space == "T1w":
            person = {"sub": self.entities["sub"], "desc": "preproc"}
            t1w = derivative_path(Path(), person, "T1w.nii.gz", "anat")
            return {"SpatialReference": f"bids::{t1w.as_posix()}"}
        if is_mni152(self.space):
            return {}
        return {"SpatialReference": f"https://github.com/templateflow/tpl-{self.space}"}

    def _path(self, ending: str, **entities: str) -> Path:
        return derivative_path(self.output_dir, self.entities | entities, ending)

    def image(self, suffix: str, image: Volume, metadata: dict[str, Any], **entities: str) -> Path:
        """Write a 3D image and its sidecar."""
        path = self._path(f"{suffix}.nii.gz", space=self.space, **entities)
        write_json(sidecar_path(path), self.shared | metadata)
        return save_image(path, image)

    def bold(
        self, rows: Iterable[np.ndarray], mask: Volume, timing: Timing, metadata: dict[str, Any]
    ) -> Path:
        """Write the 4D image from rows of in-mask values, with zeros outside the mask."""
        path = self._path("bold.nii.gz", space=self.space, desc="preproc")
        index = np.ravel_multi_index(np.nonzero(mask.data), mask.data.shape, order="F")

        def volumes() -> Iterator[np.ndarray]:
            flat = np.zeros(mask.data.size, np.float32)
            for row in rows:
                flat[index] = row
                yield flat.reshape(mask.data.shape, order="F")

        save_volumes(path, volumes(), mask.grid, timing.n_volumes, timing.repetition_time)
        clock: dict[str, Any] = {"RepetitionTime": timing.repetition_time}
        if timing.repetition_time is None:
            clock = {"VolumeTiming": timing.volume_onsets}
        clock["StartTime"] = timing.start_time
        write_json(sidecar_path(path), self.shared | {"SkullStripped": True} | clock | metadata)
        return path

    def confounds(self, confounds: Confounds) -> Path:
        """Write the confounds and their sidecar."""
        path = self._path("timeseries.tsv", desc="confounds")
        write_json(sidecar_path(path), confounds.metadata)
        return write_table(path, confounds.table)

    def coregistration(self, to_t1w: np.ndarray) -> Path:
        """Write the transform as ITK does: in LPS, and taking places from the T1w to the run."""
        matrix = RAS_TO_LPS @ np.linalg.inv(to_t1w) @ RAS_TO_LPS
        numbers = " ".join(f"{value:.8g}" for value in (*matrix[:3, :3].flat, *matrix[:3, 3]))
        entities = {"from": "boldref", "to": "T1w", "mode": "image", "desc": "coreg"}
        return write_text(
            self._path("xfm.txt", **entities),
            "#Insight Transform File V1.0\n#Transform 0\nTransform: AffineTransform_double_3_3\n"
            f"Parameters: {numbers}\nFixedParameters: 0 0 0\n",
        )
