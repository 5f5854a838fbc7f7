from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.io import savemat

from smmseg.errors import InputError
from smmseg.io import read_annotations

LABEL_MAPS = arrays(
    "u1", array_shapes(min_dims=2, max_dims=2, max_side=6), elements=st.integers(0, 3)
)


def seg_parts(labels):
    header = ["format ascii cr", "# data", f"height {len(labels)}", f"width {labels.shape[1]} # px"]
    runs = []
    for row, values in enumerate(labels):
        for segment, group in groupby(range(len(values)), values.__getitem__):
            columns = list(group)
            runs.append(f"{segment} {row} {columns[0]} {columns[-1]}")
    return header, runs


@pytest.fixture(scope="module")
def read_seg(tmp_path_factory):
    path = tmp_path_factory.mktemp("seg") / "a.seg"

    def read_seg(lines, newline="\n", encoding="utf-8"):
        path.write_bytes(newline.join(lines).encode(encoding))
        (image,) = read_annotations(path)
        return image.values[0]

    return read_seg


@given(LABEL_MAPS, st.randoms(), st.sampled_from(["\n", "\r\n", "\r"]), st.booleans())
def test_seg_round_trips_in_any_order(read_seg, labels, random, newline, mark):
    header, runs = seg_parts(labels)
    random.shuffle(header)
    random.shuffle(runs)
    read = read_seg([*header, "data", *runs], newline, "utf-8-sig" if mark else "utf-8")
    assert np.array_equal(read, labels)


@given(LABEL_MAPS, st.data())
def test_a_seg_that_lost_its_end_is_refused(read_seg, labels, draws):
    header, runs = seg_parts(labels)
    lines = [*header, "data", *runs]
    with pytest.raises(InputError, match=r"a\.seg: "):
        read_seg(lines[: draws.draw(st.integers(0, len(lines) - 1))])


@given(
    LABEL_MAPS, st.sampled_from(["0 9 0 0", "0 0 0 9", "0 0 1 0", "0 -1 0 0", "0 0 0", "a b c d"])
)
def test_a_bad_run_is_named_by_its_line(read_seg, labels, run):
    header, runs = seg_parts(labels)
    with pytest.raises(InputError, match="line 6 "):
        read_seg([*header, "data", run, *runs])


def test_a_mat_file_gives_every_segmentation(tmp_path):
    maps = [np.arange(6, dtype="u2").reshape(2, 3) // size + 1 for size in (2, 3)]
    cell = np.array([[{"Segmentation": labels, "Boundaries": labels > 1} for labels in maps]])
    savemat(path := tmp_path / "a.mat", {"groundTruth": cell})
    assert np.array_equal([image.values[0] for image in read_annotations(path)], maps)
    savemat(path, {"other": maps[0]})
    with pytest.raises(InputError, match="groundTruth"):
        read_annotations(path)


@pytest.mark.parametrize(
    ("part", "pattern"), [("bsds300", "*.seg"), ("bsds500/groundTruth", "*.mat")]
)
def test_real_berkeley_files(data, part, pattern):
    shapes = {image.geometry.shape for image in read_annotations(min(data(part).rglob(pattern)))}
    assert shapes in ({(321, 481)}, {(481, 321)})
