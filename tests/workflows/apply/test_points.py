import csv
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose

HOMOGRAPHY = np.array([[1.05, 0.1, 2], [-0.05, 0.95, 3], [1e-3, -5e-4, 1]])


def read(path):
    return np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2)


def test_a_point_moves_as_a_spot_in_the_image_does_and_comes_back(smmseg, planted):
    rows, columns = np.mgrid[:60, :80]
    tifffile.imwrite("spot.tif", np.exp(-((columns - 40) ** 2 + (rows - 25) ** 2) / 4))
    Path("spot.csv").write_text("x,y\n40,25\n")
    run = smmseg("apply", planted(HOMOGRAPHY), "spot.tif", "spot.csv", "--as", "b.tif", "-o", "out")
    assert run.out.split() == ["out/spot_tif_on_a.tif", "out/spot_csv_on_a.csv"]
    spot = np.nan_to_num(tifffile.imread("out/spot_tif_on_a.tif"))
    centre = [np.average(axis, weights=spot) for axis in (columns, rows)]
    assert_allclose(read("out/spot_csv_on_a.csv"), [centre], atol=0.03)
    smmseg("apply", "t.json", "out/spot_csv_on_a.csv", "--as", "b.tif", "--inverse", "-o", "b.csv")
    assert_allclose(read("b.csv"), [[40, 25]], atol=1e-5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1"])
def test_other_columns_stay_as_they_were(smmseg, planted, encoding):
    planted([[1, 0, 2], [0, 1, -1], [0, 0, 1]])
    Path("p.csv").write_text(' ,Y,name,X\n007,5,"é, ""b""",4\n-2,,lost,\n\n', encoding)
    smmseg("apply", "t.json", "p.csv", "--as", "b.tif", "-o", "q.csv")
    rows = list(csv.reader(Path("q.csv").read_text(encoding).splitlines()))
    assert rows == [
        [" ", "Y", "name", "X"],
        ["007", "6.0", 'é, "b"', "2.0"],
        ["-2", "", "lost", ""],
    ]


def test_semicolons_and_decimal_commas_are_kept(smmseg, planted):
    Path("p.csv").write_text("x;y\n4,5;5,25\n")
    smmseg("apply", planted(np.diag([2, 1, 1])), "p.csv", "--as", "b.tif", "-o", "q.csv")
    assert Path("q.csv").read_text() == "x;y\n2,25;5,25\n"


def test_points_of_a_scan_are_in_millimetres(smmseg, scans):
    smmseg("register", "t1.nii.gz", "t2.nii.gz", "--transforms-only", "-o", ".")
    Path("p.csv").write_text("x,y,z\n1,-8,-5\n")
    smmseg("apply", "transforms.json", "p.csv", "--as", "t2.nii.gz", "--inverse", "-o", "q.csv")
    assert_allclose(read("q.csv")[0], (scans @ [1, -8, -5, 1])[:3], atol=0.1)


def test_each_point_of_a_track_follows_its_own_frame(smmseg, plane):
    frames = np.array([plane.view(plane.motion(0, 2 * n, -n)) for n in range(3)])
    tifffile.imwrite("movie.tif", frames, imagej=True, metadata={"axes": "TYX"})
    smmseg("register", "movie.tif", "--transforms-only", "-o", ".")
    command = "apply", "transforms.json", "p.csv", "--as", "movie.tif", "-o", "q.csv"
    Path("p.csv").write_text("frame,x,y\n3,54,38\n1,50,40\n2,52,39\n")
    smmseg(*command)
    assert_allclose(read("q.csv")[:, 1:], [[50, 40]] * 3, atol=0.05)
    Path("p.csv").write_text("frame,x,y\n0,50,40\n")
    assert smmseg(*command).refused("from 1 to 3")


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("1,2\n", ["--as", "b.tif"], "must name the columns x,y"),
        ("", ["--as", "b.tif"], "must name the columns x,y"),
        ("x,y\n1,2\n3,four\n", ["--as", "b.tif"], "row 3 has no number for y"),
        ("x,y\n1\n", ["--as", "b.tif"], "row 2 has no number for y"),
        ("x,y\n1,2\n", [], "say with --as"),
        ("x,y\n1,2\n", ["--as", "b.tif", "-o", "q.tif"], "points are written as .csv"),
        ("x,y\n1,2\n", ["--as", "b.tif", "-o", "p.csv"], "is an input"),
        ("x,y\n1,2\n", ["p.csv", "--as", "b.tif", "-o", "q.csv"], "give -o a folder"),
    ],
)
def test_an_unusable_table_gets_one_line(smmseg, planted, text, options, words):
    Path("p.csv").write_text(text)
    assert smmseg("apply", planted(np.eye(3)), "p.csv", *options).refused(words)
    assert sorted(map(str, Path().iterdir())) == ["p.csv", "t.json"]
