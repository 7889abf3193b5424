"""Tiny datasets made with nibabel and plain text, apart from the product's own writers."""

import gzip
import json

import nibabel as nib
import numpy as np

AFFINE = np.diag([3.0, 3.0, 3.0, 1.0])


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return path


def put_image(path, shape=(4, 5, 6, 20), step=0.0):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = nib.Nifti1Image(np.ones(shape, np.int16), AFFINE)
    image.header["pixdim"][4] = step
    image.header.set_xyzt_units("mm", "sec")
    nib.save(image, path)
    return path


def raw_dataset(root, *names, **sidecar):
    """A dataset whose images are named from ``sub-01`` down, with one sidecar at its root."""
    put(root / "dataset_description.json", {"Name": "test", "BIDSVersion": "1.10.0"})
    put(root / "bold.json", {"RepetitionTime": 2} | sidecar)
    for name in names or ["func/sub-01_task-a_bold.nii.gz"]:
        put_image(root / "sub-01" / name, (4, 5, 6, 20) if "_bold" in name else (4, 5, 6))
    return root


def voxels(path):
    return np.asarray(nib.load(path).dataobj)


def only(folder, pattern):
    (path,) = (path for path in folder.rglob(pattern) if ".work" not in path.parts)
    return path


def unpacked(path):
    """A file's content. ISA-L now and then packs the same content into other bytes."""
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def results_in(folder):
    """The bytes of every image and table of an output folder."""
    return {
        path.relative_to(folder): unpacked(path)
        for path in sorted(folder.rglob("sub-*.*"))
        if path.name.endswith((".nii.gz", ".tsv")) and ".work" not in path.parts
    }
