"""Starting transforms and matched points, for what no search finds: here a mirror image."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose

MIRROR = np.array([[-1, 0, 111], [0, 1, 0], [0, 0, 1]])
MARKS = np.array([[10, 10, 1], [100, 15, 1], [20, 80, 1], [90, 85, 1]])


@pytest.fixture
def truth(trio):
    tifffile.imwrite("b.tif", tifffile.imread("b.tif")[:, ::-1])
    return MIRROR @ trio["b.tif"]


def write_marks(name, points):
    np.savetxt(name, points[:, :2], delimiter=",", header="x,y", comments="")


def test_a_rough_matrix_is_refined(smmseg, truth, stored):
    Path("start.json").write_text(
        json.dumps({"images": [{"path": "b.tif", "matrix": MIRROR.tolist()}]})
    )
    assert smmseg("register", "a.tif", "b.tif", "--initial", "start.json").code == 0
    assert_allclose(stored()["images"][1]["matrix"], truth, atol=0.15)
    assert smmseg("register", "a.tif", "c.tif", "--initial", "start.json", "-o", "x").refused(
        "no 2-D"
    )


@pytest.mark.parametrize(
    "names", [["{stem}.csv"], ["b.csv", "a.csv"], ["fixed.csv", "moving.csv"]], ids=str
)
def test_rough_landmarks_are_refined_and_score_the_result(smmseg, truth, stored, names):
    clicked = MARKS @ truth.T + [1.5, -2, 0]
    for name, points in {"a": MARKS, "fixed": MARKS, "b": clicked, "moving": clicked}.items():
        write_marks(f"{name}.csv", points)
    options = [word for name in names for word in ("--landmarks", name)]
    assert smmseg("register", "a.tif", "b.tif", *options, "--transforms-only").code == 0
    assert_allclose(stored()["images"][1]["matrix"], truth, atol=0.15)
    scores = json.loads(smmseg("evaluate", "smmseg-out", *names, "--json").out)
    assert scores["err"] == pytest.approx(2.5, abs=0.1)
    assert (scores["images"][0]["landmarks"], scores["failed"]) == (4, 0)


def test_landmarks_that_cannot_be_paired_are_refused(smmseg, trio):
    write_marks("b.csv", MARKS)
    write_marks("other.csv", MARKS)
    assert smmseg("register", *trio, "--landmarks", "{stem}.csv").refused("needed for a.tif")
    assert smmseg("register", *trio, "--landmarks", "other.csv").refused("1 files of landmarks")
