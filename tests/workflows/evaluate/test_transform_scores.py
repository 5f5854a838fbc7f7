import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from pytest import approx

from smmseg.geometry import Geometry
from smmseg.metrics.displacement import displacement, offsets
from smmseg.transforms import Transform


def shift(*by):
    matrix = np.eye(len(by) + 1)
    matrix[:-1, -1] = by
    return matrix


def write(name, matrices, **fields):
    pairs = matrices.items() if isinstance(matrices, dict) else matrices
    images = [{"path": path, "matrix": matrix.tolist(), "grid": 0} for path, matrix in pairs]
    if not fields:
        images = [{key: image[key] for key in ("path", "matrix")} for image in images]
    Path(name).write_text(json.dumps({"images": images, **fields}))


@pytest.fixture
def score(smmseg):
    def run(found, truth, *options):
        write("found.json", found, grids=[{"shape": [20, 30], "spacing": [1, 1]}])
        write("truth.json", truth)
        done = smmseg("evaluate", "found.json", "truth.json", "--json", *options)
        return done if done.code else json.loads(done.out)

    return run


@pytest.mark.parametrize("shape", [(7, 11), (700, 900)])
def test_err_is_the_mean_over_the_pixels(shape):
    estimate = np.array([[1.1, 0.2, 3], [-0.1, 0.9, 1], [0, 0, 1]])
    truth = np.array([[1, 0.1, 5], [0.05, 1, -2], [0, 0, 1]])
    rows, columns = np.indices(shape).reshape(2, -1)
    points = np.array([columns, rows, np.ones_like(rows)])
    grid = Geometry(shape, (1, 1))
    off = np.linalg.norm(np.linalg.inv(estimate) @ truth @ points - points, axis=0)
    assert displacement(estimate, truth, grid).err == approx(off.mean(), rel=1e-5)
    moved = np.linalg.norm(truth @ points - points, axis=0)
    assert offsets([Transform(truth)], grid) == approx([moved.mean()], rel=0.01)


def test_in_world_space_err_is_in_millimetres_and_failure_in_voxels():
    grid = Geometry((4, 5, 6), (0.5, 1, 4), "mm", np.diag([0.5, 1, 4, 1]))
    across, through = (displacement(shift(*by), np.eye(4), grid) for by in [(2, 0, 0), (0, 0, 8)])
    assert (across.err, across.failed) == (2, True)
    assert (through.err, through.failed) == (8, False)


def test_images_are_paired_by_name_and_brought_to_one_reference(score):
    found = {
        "in/a.tif": shift(0, 0),
        "in/b.tif": shift(1, 0),
        "c.tif": shift(0, 9),
        "d": shift(0, 0),
    }
    turn = np.array([[0, -2, 4], [2, 0, 1], [0, 0, 1]])
    truth = {"c.tif": shift(0, 5), "C:\\x\\b.tif": shift(1, 1), "a.tif": shift(0, 0), "e": turn}
    scores = score(found, {name: matrix @ turn for name, matrix in truth.items()})
    assert (scores["err"], scores["failed"], scores["unpaired"]) == (approx(2.5), 1, ["d", "e"])
    assert [image["err"] for image in scores["images"]] == approx([1, 4])


def test_the_truth_may_leave_out_the_reference(score):
    found = {"a.tif": shift(0, 0), "b.tif": shift(1, 0), "c.tif": shift(4, 0)}
    assert score(found, {"b.tif": shift(1, 2)})["err"] == approx(2)
    scores = score(found, {"b.tif": shift(0, 0), "c.tif": shift(2, 0)})
    assert (scores["reference"], scores["err"]) == ("b.tif", approx(1))


def test_folders_tell_namesakes_apart(score):
    found = {"x/1/t.tif": shift(0, 0), "x/2/t.tif": shift(1, 0), "x/3/t.tif": shift(2, 0)}
    truth = {"3/t.tif": shift(2, 0), "2/t.tif": shift(1, 0), "1/t.tif": shift(0, 0)}
    assert score(found, truth)["err"] == 0
    assert score(found, {"t.tif": shift(0, 0)}).refused("t.tif could be")


def test_a_mask_narrows_the_pixels(score):
    mask = np.zeros((20, 30), "u1")
    mask[3, 4] = 1
    tifffile.imwrite("mask.tif", mask)
    found, truth = {"a": np.eye(3), "b": np.eye(3)}, {"a": np.eye(3), "b": np.diag([2, 2, 1])}
    assert score(found, truth, "--mask", "mask.tif")["err"] == approx(5)


def test_files_that_do_not_go_together_are_refused(score, smmseg):
    found = {"a": shift(0, 0), "b": shift(1, 0)}
    assert score(found, {"c": shift(1, 0)}).refused("fewer than two")
    assert score(found, {"a": np.eye(4), "b": np.eye(4)}).refused("2-D", "3-D")
    assert smmseg("evaluate", "truth.json", "truth.json").refused("no grid is stored")


def test_the_frames_of_a_registered_file_are_scored_in_order(smmseg, trio):
    tifffile.imwrite("series.tif", tifffile.imread(list(trio)), photometric="minisblack")
    smmseg("register", "series.tif", "--reference", 2, "--transforms-only")
    Path("series.tif").unlink()
    write("truth.json", [("series.tif", matrix) for matrix in trio.values()])
    scores = json.loads(
        smmseg("evaluate", "smmseg-out/transforms.json", "truth.json", "--json").out
    )
    assert [image["name"] for image in scores["images"]] == ["series.tif #1", "series.tif #3"]
    assert scores["err"] < 0.05


def test_a_folder_stands_for_its_transforms(smmseg, trio):
    smmseg("register", *trio, "--transforms-only")
    header = smmseg("evaluate", "smmseg-out", "smmseg-out/transforms.json").out.splitlines()[0]
    assert header.endswith("over 3 px off  passed by register")
