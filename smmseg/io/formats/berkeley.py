"""Ground truth: label images, and the Berkeley data sets' .mat and .seg files."""

from pathlib import Path

import numpy as np

from smmseg.errors import InputError
from smmseg.image import Array, Image
from smmseg.io.failures import naming_the_file
from smmseg.io.limits import Budget
from smmseg.io.names import AnyPath, suffix
from smmseg.io.reading import read_labels
from smmseg.metrics.labels import whole_numbers


def read_annotations(path: AnyPath) -> list[Image]:
    """Read every segmentation in a file. A Berkeley .mat has one for each person who drew."""
    reader = {".mat": _read_mat, ".seg": _read_seg}.get(suffix(path))
    if reader is None:
        return [read_labels(path)]
    with naming_the_file(path):
        if not Path(path).stat().st_size:
            raise InputError("the file is empty")
        return [Image.from_array(labels) for labels in reader(Path(path))]


def _read_mat(path: Path) -> list[Array]:
    """Read the cell `groundTruth` of structs, or the benchmark's cell `segs` of label maps."""
    from scipy.io import loadmat

    try:
        variables = loadmat(path, variable_names=["groundTruth", "segs"])
    except NotImplementedError:
        raise InputError("MATLAB's v7.3 format is not supported; save it with -v7") from None
    cell = variables.get("groundTruth", variables.get("segs"))
    if cell is None or not cell.size:
        raise InputError("it holds no cell named 'groundTruth' or 'segs'")
    maps = [_segmentation(entry) for entry in cell.ravel()]
    if not all(labels.ndim == 2 and labels.dtype.kind in "buif" for labels in maps):
        raise InputError("its cell holds something other than label maps")
    return [whole_numbers(labels) for labels in maps]


def _segmentation(entry: Array) -> Array:
    if "Segmentation" not in (entry.dtype.names or ()):
        return entry
    field = entry["Segmentation"]
    return np.asarray(field.item() if field.dtype == object else field)


def _read_seg(path: Path) -> list[Array]:
    """Read `key value` lines, `data`, then runs of `segment row first_column last_column`."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    lines = (line.partition("#")[0].split() for line in text.splitlines())
    numbered = ((number, words) for number, words in enumerate(lines, 1) if words)
    header = {}
    for _, (key, *value) in numbered:
        if key == "data":
            break
        header[key] = " ".join(value)
    else:
        raise InputError("not a Berkeley .seg file, or a truncated one: it has no 'data' line")
    height, width = (_size(header, key) for key in ("height", "width"))
    Budget().admit(1, 1, (height, width), np.int32)
    labels = np.full((height, width), -1, np.int32)
    for number, words in numbered:
        if len(words) != 4 or not "".join(words).isdecimal():
            raise InputError(f"line {number} is not 'segment row first_column last_column'")
        segment, row, first, last = map(int, words)
        if not (row < height and first <= last < width and segment < labels.size + 2**16):
            raise InputError(f"line {number} does not fit a picture of {height} x {width} pixels")
        labels[row, first : last + 1] = segment
    if missing := np.count_nonzero(labels < 0):
        raise InputError(f"{missing:,} pixels have no segment; the file may be truncated")
    return [labels]


def _size(header: dict[str, str], key: str) -> int:
    if not header.get(key, "").isdecimal():
        raise InputError(f"its header needs a line '{key} N'")
    return int(header[key])
