"""The raw study that every way of running boldsift analyses, and how two results are compared."""

import re

import nibabel as nib
import numpy as np
import pandas as pd

PEOPLE_IN_A_GROUP = 3
_THREADS = ["--omp-nthreads", "1"]
PARTICIPANT = ["--resolution", "5", *_THREADS]
GROUP = ["--target", "group", "--classes", "patient", "control", "--cv", "3x1", *_THREADS]
LEVELS = (["participant", *PARTICIPANT], ["group", *GROUP])


def result_files(output_dir):
    files = (path for path in output_dir.glob("*/**/*") if path.is_file())
    names = (path.relative_to(output_dir) for path in files)
    return sorted(name for name in names if name.parts[0] not in (".work", "logs"))


def _numbers(path):
    if path.name.endswith(".nii.gz"):
        return nib.load(path).get_fdata()
    table = pd.read_csv(path, sep="\t")
    return table.select_dtypes("number").to_numpy(float)


def difference(path, reference):
    """The root mean square difference of two images or tables, as a share of the reference's."""
    ours, theirs = np.nan_to_num(_numbers(path)), np.nan_to_num(_numbers(reference))
    if ours.shape != theirs.shape:
        return np.inf
    return np.linalg.norm(ours - theirs) / (np.linalg.norm(theirs) or 1)


def assert_same_results(output_dir, reference, tolerance=1e-6, only=""):
    """Require the same files, and the same numbers in the images and tables that match ``only``."""
    names = result_files(reference)
    assert result_files(output_dir) == names
    assert "group/main/scores.tsv" in map(str, names)
    differences = {
        str(name): difference(output_dir / name, reference / name)
        for name in names
        if name.name.endswith((".nii.gz", ".tsv")) and re.search(only, str(name))
    }
    too_far = {name: size for name, size in differences.items() if size > tolerance}
    assert differences and not too_far, too_far
