import csv
from pathlib import Path

import nibabel
import numpy as np
import PIL.Image
import pytest
import tifffile
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from smmseg.geometry import Geometry
from smmseg.metrics.motion import series_motion
from smmseg.report.motion import FLAGGED

OUT = Path("smmseg-out")
INNER = np.s_[..., 16:-16, 16:-16]
TIME = {"imagej": True, "metadata": {"axes": "TYX"}}


def motion_table():
    rows = list(csv.DictReader((OUT / "motion.csv").read_text().splitlines()))
    return {key: np.array([row[key] for row in rows], float) for key in list(rows[0])[1:]}


@pytest.mark.parametrize("layout", [TIME, {"photometric": "minisblack"}], ids=["time", "pages"])
def test_each_frame_is_aligned_to_an_outside_reference(smmseg, plane, layout):
    frames = np.array([plane.view(plane.motion(0, n + 2, -n)) for n in range(3)])
    tifffile.imwrite("movie.tif", frames, **layout)
    tifffile.imwrite("still.tif", still := plane.view()[:90])
    assert "4 of 4" in smmseg("register", "movie.tif", "--reference", "still.tif").out
    steady = tifffile.imread(OUT / "movie_registered.tif")
    assert steady.shape == (3, *still.shape)
    assert np.abs(steady - still)[INNER].max() < 2
    assert_allclose(motion_table()["shift_x_px"], [2, 3, 4], atol=0.05)


def test_a_scans_volumes_are_aligned_one_by_one_and_bands_as_one(smmseg, head, plane, stored):
    volumes = np.stack([head.view(head.motion(0, n, 0, 1)) for n in (3, -1)], axis=-1)
    nibabel.save(nibabel.Nifti1Image(volumes, head.to_point), "bold.nii")
    nibabel.save(nibabel.Nifti1Image(head.view(), head.to_point), "mean.nii")
    smmseg("register", "bold.nii", "--reference", "mean.nii")
    steady = nibabel.load(OUT / "bold_registered.nii.gz").get_fdata()
    assert np.nanmax(np.nanmedian(np.abs(steady - head.view()[..., None]), axis=(0, 1, 2))) < 2
    assert_allclose(motion_table()["framewise_displacement_mm"], [0, 4], atol=0.3)
    assert "moved as one" in smmseg("register", "mean.nii", "bold.nii", "--transforms-only").err

    bands = np.array([plane.view(), -plane.view() / 2])
    tifffile.imwrite("bands.tif", bands, photometric="minisblack", planarconfig="separate")
    tifffile.imwrite("still.tif", plane.view())
    smmseg("register", "bands.tif", "--reference", "still.tif", "-o", "flat")
    assert len(stored("flat")["images"]) == 2


def test_the_mean_is_in_the_middle_and_can_be_gone_back_from(smmseg, plane, stored):
    frames = np.array(
        [plane.view(plane.motion(0, *shift)) for shift in [(4, 0), (-1, 2), (-3, -2)]]
    )
    tifffile.imwrite("movie.tif", frames.astype("u2"), **TIME)
    assert smmseg("register", "movie.tif", "--reference", "mean").code == 0
    assert not any(entry.get("reference") for entry in stored()["images"])
    mean = tifffile.imread(OUT / "mean.tif")
    assert mean.dtype == "f4"
    assert np.abs(mean + 0.5 - plane.view())[INNER].mean() < 0.5
    assert_allclose(mean[INNER], tifffile.imread(OUT / "movie_registered.tif").mean(0)[INNER], 1e-6)
    back = "--as", "movie.tif", "--frame", 1, "--inverse", "-o", "back.tif"
    smmseg("apply", OUT / "transforms.json", OUT / "mean.tif", *back)
    assert np.abs(tifffile.imread("back.tif") + 0.5 - frames[0])[INNER].mean() < 0.5


def test_a_long_series_shows_its_largest_motions_and_its_failures(smmseg, plane):
    frames = np.array([plane.view(plane.motion(0, 5 * (n == 13), n / 20)) for n in range(22)])
    frames[6] = 0
    tifffile.imwrite("movie.tif", frames, **TIME)
    lines = smmseg("register", "movie.tif", "--model", "translation").out.splitlines()
    assert lines[2].split()[:3] == ["movie.tif", "#14", "5.04"]
    assert (lines[7].split()[1], lines[7].split()[-1]) == ("#7", "FAILED")
    assert np.flatnonzero(motion_table()["ok"] == 0).tolist() == [6]
    plot = np.array(PIL.Image.open(OUT / "motion.png"))
    marked = np.flatnonzero((plot == FLAGGED).all(axis=-1).any(axis=0)) / plot.shape[1]
    assert 0.3 < marked.min() < marked.max() < 0.38


def test_angles_and_framewise_displacement_are_powers():
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", [1, -2, 3], degrees=True).as_matrix()
    matrix[:3, 3] = 0.5, -1, 2
    centred = nibabel.affines.from_matvec(np.eye(3), [-5, -5, -5])
    motion = series_motion([np.eye(4), matrix], Geometry((11,) * 3, (1,) * 3, "mm", centred))
    assert_allclose(motion.angles[1], [1, -2, 3])
    assert_allclose(motion.shifts[1], [0.5, -1, 2])
    assert_allclose(motion.displacements, [0, 3.5 + 50 * np.radians(6)])
