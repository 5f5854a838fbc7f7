"""Format 1 is released: the files in format_1/ must stay readable, and mean what they did."""

import json
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from smmseg.errors import InputError
from smmseg.io.records.transforms import Entry, TransformFile, read_transforms, write_transforms

EXAMPLES = Path(__file__).parents[2] / "fixtures/format_1"
BANDS = (EXAMPLES / "bands.json").read_text()

numbers = st.floats(-1e6, 1e6)
matrices = st.builds(lambda s, x, y: [[1, s / 1e6, x], [0, 2, y], [0, 0, 1]], *[numbers] * 3)
entries = st.builds(
    Entry,
    path=st.text(min_size=1) | st.just("caf\udce9.tif"),
    frame=st.none() | st.integers(1),
    matrix=matrices,
    ok=st.none() | st.booleans(),
)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 400) | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=6,
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("transforms") / "transforms.json"


@pytest.mark.parametrize("name", ["bands.json", "scans.json"])
def test_a_stored_example_is_written_back_as_it_is(path, name):
    write_transforms(path, read_transforms(EXAMPLES / name))
    assert path.read_text() == (EXAMPLES / name).read_text()


def test_the_stored_geotiff_example_still_applies(smmseg):
    values = np.arange(48, dtype="u1").reshape(6, 8) + 1
    tifffile.imwrite("nir.tif", values)
    assert smmseg("apply", EXAMPLES / "bands.json", "nir.tif", "-o", "moved.tif").code == 0
    with tifffile.TiffFile("moved.tif") as file:
        assert_array_equal(file.asarray(), values[:5, 2:])
        assert file.pages[0].tags.valueof(33922)[3:5] == (500_000, 3_999_970)
        assert file.pages[0].tags.valueof(34735)[-1] == 32633


def test_the_stored_nifti_example_still_applies(smmseg):
    values = np.arange(120, dtype="u1").reshape(4, 5, 6)
    world = nibabel.affines.from_matvec(np.diag([-2, 2, 3]), (10, -20, 30))
    nibabel.save(nibabel.Nifti1Image(values, world), "t2.nii.gz")
    assert smmseg("apply", EXAMPLES / "scans.json", "t2.nii.gz", "-o", "moved.nii").code == 0
    moved = nibabel.load("moved.nii")
    assert_array_equal(moved.dataobj[1:], values[:-1])
    assert_allclose(moved.get_qform(), world)
    assert (moved.header["qform_code"], moved.header["sform_code"]) == (1, 4)


@given(st.lists(entries, min_size=1, max_size=4))
def test_names_and_numbers_survive_exactly(path, images):
    write_transforms(path, TransformFile(format=1, images=images))
    assert read_transforms(path).images == images


@given(st.data())
def test_any_edit_gives_a_usable_file_or_one_line(path, data):
    for _ in range(8):
        document = parent = json.loads(BANDS)
        while True:
            key = data.draw(
                st.sampled_from(range(len(parent)) if type(parent) is list else [*parent])
            )
            if type(parent[key]) not in (list, dict) or not data.draw(st.integers(0, 4)):
                break
            parent = parent[key]
        parent[key] = data.draw(values)
        path.write_text(json.dumps(document))
        try:
            stored = read_transforms(path)
        except InputError as error:
            assert str(error).startswith(f"{path}: ")
            assert "damaged" not in str(error)  # The wording for a fault that was not foreseen.
            assert "\n" not in str(error)
        else:
            for entry in stored.images:
                assert np.isfinite(np.linalg.inv(entry.matrix)).all()
                assert entry.grid is None or len(stored.geometry(entry).shape) == 2


@given(st.integers(0, len(BANDS) - 2))
def test_a_truncated_file_is_refused(path, length):
    path.write_text(BANDS[:length])
    with pytest.raises(InputError, match="not valid JSON"):
        read_transforms(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_other_editors_and_later_fields_change_nothing(path, encoding):
    later = BANDS.replace('"grids"', '"added": [1], "grids"').replace('"ok"', '"new": 2, "ok"')
    path.write_text(later, encoding, newline="\r\n")
    assert read_transforms(path) == read_transforms(EXAMPLES / "bands.json")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"format": 1', '"format": 3', "its format is 3"),
        ('"matrix"', '"affine"', r"missing required field `matrix` - at `\$.images\[0\]`"),
        ("[[1.0, 0.0, 2.0]", "[[0.0, 0.0, 2.0]", r"no inverse - at `\$.images\[1\]`"),
        ("[[1.0, 0.0, 2.0]", "[[1.0, 0.0, NaN]", "finite"),
        ('"grid": 1', '"grid": 2', "not in `grids`"),
        ("[0, 6]", "[0, 9]", "`crop`"),
    ],
)
def test_a_fault_is_named(path, old, new, words):
    path.write_text(BANDS.replace(old, new))
    with pytest.raises(InputError, match=words):
        read_transforms(path)
