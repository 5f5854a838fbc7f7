"""A warp is stored, applied both ways, chained, exported and scored."""

import json
import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import SimpleITK
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from smmseg.cli import main
from smmseg.geometry import Geometry
from smmseg.io import write_image
from smmseg.io.records.transforms import Entry, Grid, TransformFile
from smmseg.io.records.whole_transforms import Stored, store
from smmseg.transforms import Transform, Warp
from tests.fixtures.ensembles import Scene

STORED = "out/transforms.json"
SHAPE = 140, 180
INNER = np.s_[20:-20, 20:-20]
MARKS = np.mgrid[30:160:20, 30:120:20].reshape(2, -1).T.astype(float)


def to_reference(x, y):
    """The planted map from points of b.tif to those of a.tif."""
    return x + 2 * np.sin(y / 25) + 2, y + 2 * np.sin(x / 30)


def write_points(name, points):
    np.savetxt(name, points, delimiter=",", header="x,y", comments="")


@pytest.fixture(scope="module")
def registered(tmp_path_factory):
    land = Scene(SHAPE, np.eye(3)[[1, 0, 2]])
    folder = tmp_path_factory.mktemp("bent")
    rows, columns = np.indices(land.shape)
    bent = ndimage.map_coordinates(land.view(), to_reference(columns, rows)[::-1], mode="mirror")
    write_image(folder / "a.tif", land.view())
    write_image(folder / "b.tif", bent)
    write_points(folder / "a.csv", np.transpose(to_reference(*MARKS.T)))
    write_points(folder / "b.csv", MARKS)
    options = "--model", "deformable", "--itk", "--jacobian", "-q", "-o", folder / "out"
    with pytest.raises(SystemExit, match="0"):
        main(list(map(str, ("register", folder / "a.tif", folder / "b.tif", *options))))
    return folder


@pytest.fixture
def bent(smmseg, registered):
    """A copy, in the working folder, of a pair and the results of registering it."""
    shutil.copytree(registered, ".", dirs_exist_ok=True)


def test_apply_repeats_register_and_undoes_it(smmseg, bent, stored):
    assert (stored("out")["format"], stored("out")["images"][1]["warp"]["name"]) == (
        2,
        "b_warp.npz",
    )
    smmseg("apply", STORED, "b.tif", "-o", "there.tif")
    assert_array_equal(tifffile.imread("there.tif"), tifffile.imread("out/b_registered.tif"))
    smmseg("apply", STORED, "a.tif", "--as", "b.tif", "--inverse", "-o", "back.tif")
    for ours, theirs in (("there", "a"), ("back", "b")):
        gaps = tifffile.imread(f"{ours}.tif") - tifffile.imread(f"{theirs}.tif")
        assert np.abs(gaps[INNER]).mean() < 1.5


def test_points_follow_the_warp_and_landmarks_score_it(smmseg, bent):
    smmseg("apply", STORED, "b.csv", "--as", "b.tif", "-o", "moved.csv")
    moved, true = (np.loadtxt(name, delimiter=",", skiprows=1) for name in ("moved.csv", "a.csv"))
    err = np.linalg.norm(moved - true, axis=1).mean()
    assert err < 0.25
    (scores,) = json.loads(smmseg("evaluate", STORED, "a.csv", "b.csv", "--json").out)["images"]
    assert scores["err"] == pytest.approx(err, abs=0.02)
    assert scores["before"] > 1.5


def test_a_warp_chains_with_a_matrix(smmseg, bent):
    tifffile.imwrite("c.tif", part := tifffile.imread("a.tif")[7:, 11:])
    smmseg("register", "c.tif", "a.tif", "--transforms-only", "-o", "next")
    smmseg("apply", STORED, "b.tif", "--then", "next/transforms.json", "-o", "moved.tif")
    assert np.abs(tifffile.imread("moved.tif") - part)[INNER].mean() < 1.5


def test_simpleitk_reproduces_the_warped_image(bent):
    field = SimpleITK.ReadImage("out/b_displacement.nii.gz", SimpleITK.sitkVectorFloat64)
    moving, fixed = map(SimpleITK.ReadImage, ("b.tif", "a.tif"))
    theirs = SimpleITK.Resample(moving, fixed, SimpleITK.DisplacementFieldTransform(field))
    ours = tifffile.imread("out/b_registered.tif")
    assert np.nanmax(np.abs(SimpleITK.GetArrayFromImage(theirs) - ours)) < 0.01


def test_the_jacobian_map_is_the_change_of_area(bent):
    transforms = Stored.read(Path(STORED))
    warp = transforms.transform(transforms.record.images[1])
    x, y = warp.map(np.indices(SHAPE)[::-1].astype(float))
    (x_down, x_across), (y_down, y_across) = np.gradient(x), np.gradient(y)
    expected = x_across * y_down - x_down * y_across
    assert np.abs(tifffile.imread("out/b_jacobian.tif") - expected).mean() < expected.std() / 3


def test_the_picture_shows_a_grid_whose_lines_bend(bent):
    sheet = np.array(PIL.Image.open("out/before_after.png").convert("L"))
    panel = sheet[100:400, -600:-100] > 128
    assert 0.03 < panel.mean() < 0.2
    assert panel.mean(axis=0).max() < 0.7  # A straight line would fill its column.


def test_a_missing_or_foreign_warp_is_refused_by_name(smmseg, bent):
    with np.load("out/b_warp.npz") as arrays:
        other = {name: array / 2 for name, array in arrays.items()}
    np.savez("out/b_warp.npz", **other)
    assert smmseg("apply", STORED, "b.tif").refused("out/b_warp.npz: not the warp")
    Path("out/b_warp.npz").unlink()
    assert smmseg("apply", STORED, "b.tif").refused("out/b_warp.npz: this warp is missing")


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_a_warp_between_matrices_is_stored_as_one_without_loss(tmp_path, dtype):
    """As the fit of an overview or of a window is."""
    rng = np.random.default_rng(0)
    warp = Warp(np.eye(3), np.diag([9, 9, 1]), rng.uniform(-0.2, 0.2, (2, 6, 6)).astype(dtype))
    whole = Transform([[3, 1, 5], [0, 2, 1], [0, 0, 1]]) @ warp @ Transform(np.diag([0.5, 0.25, 1]))
    entry = store(Entry(path="b", matrix=whole.matrix.tolist()), whole, tmp_path / "b.npz")
    record = TransformFile(images=[entry], grids=[Grid.of(Geometry((9, 9), (1, 1)))])
    points = rng.uniform(0, 100, (50, 2))
    assert_allclose(Stored(tmp_path / "t.json", record).transform(entry)(points), whole(points))
    with np.load(tmp_path / "b.npz") as arrays:
        assert arrays["displacements"].dtype == dtype
