import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import PIL.Image
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from skimage.transform import warp

from smmseg.workflows.paths.names import distinct_stems

OUT = Path("smmseg-out")
INNER = np.s_[..., 16:-16, 16:-16]


def names(folder=OUT):
    return sorted(path.name for path in Path(folder).iterdir())


def test_transforms_are_listed_in_order_and_explain_the_images(smmseg, trio, stored):
    run = smmseg("register", *trio)
    assert (run.code, run.err) == (0, "")
    registered = [f"{name}_registered.tif" for name in "abc"]
    assert names() == sorted([*registered, "before_after.png", "transforms.json"])
    assert (stored()["format"], stored()["model"]) == (1, "rigid")
    for entry, (name, truth) in zip(stored()["images"], trio.items(), strict=True):
        assert (entry["path"], entry["ok"]) == (name, True)
        assert_allclose(entry["matrix"], truth, atol=0.1)
        expected = warp(tifffile.imread(name), np.array(entry["matrix"]), order=1)
        assert_allclose(tifffile.imread(OUT / entry["output"])[INNER], expected[INNER], atol=0.01)
    assert_array_equal(tifffile.imread(OUT / "a_registered.tif"), tifffile.imread("a.tif"))


@pytest.mark.parametrize(
    "arguments",
    [
        ("a.tif", "b.tif", "c.tif", "--reference", "./c.tif"),
        ("a.tif", "b.tif", "c.tif", "--reference", "3"),
        ("a.tif", "b.tif", "--reference", "c.tif"),
    ],
)
def test_the_reference_is_a_file_or_a_number(smmseg, trio, stored, arguments):
    assert smmseg("register", *arguments, "--transforms-only", "--quiet").out == ""
    assert names() == ["transforms.json"]
    for entry, truth in zip(stored()["images"], trio.values(), strict=True):
        assert_allclose(entry["matrix"], truth @ np.linalg.inv(trio["c.tif"]), atol=0.1)


def test_flags_override_the_config(smmseg, trio, stored):
    Path("mine.yaml").write_text("register:\n  model: affine\n  classes: 4\n")
    smmseg("register", *trio, "--config", "mine.yaml", "-k", 3, "--transforms-only")
    assert (stored()["model"], stored()["settings"]["classes"]) == ("affine", 3)


def test_a_mask_chooses_the_part_that_is_followed(smmseg, plane, stored):
    left, right = plane.motion(0, 3, 0), plane.motion(0, -3, 0)
    tifffile.imwrite("a.tif", plane.view())
    tifffile.imwrite("b.tif", np.hstack([plane.view(left)[:, :56], plane.view(right)[:, 56:]]))
    for motion, columns in ((left, np.s_[:50]), (right, np.s_[62:])):
        mask = np.zeros(plane.shape, "u1")
        mask[:, columns] = 1
        tifffile.imwrite("mask.tif", mask)
        smmseg("register", "a.tif", "b.tif", "--mask", "mask.tif", "--model", "translation")
        assert_allclose(stored()["images"][1]["matrix"], motion, atol=0.1)
        assert np.isfinite(tifffile.imread(OUT / "a_registered.tif")).all()


@pytest.mark.parametrize("value", [0, 7])
def test_a_blank_image_is_flagged_and_everything_is_written(smmseg, trio, stored, value):
    tifffile.imwrite("blank.tif", np.full((96, 112), value, "u1"))
    run = smmseg("register", "a.tif", "blank.tif", "b.tif", "--scatter", "--itk", "--crop", "-q")
    entries = stored()["images"]
    assert [entry["ok"] for entry in entries] == [True, False, True]
    assert (run.code, run.err) == (1, f"blank.tif did not register: {entries[1]['reason']}\n")
    assert_allclose(entries[2]["matrix"], trio["b.tif"], atol=0.1)
    assert {"blank_registered.tif", "blank_transform.tfm", "scatter.png"} < set(names())


def test_outputs_keep_their_type_and_take_the_georeferencing(smmseg, plane, geotiff):
    geotiff("map.tif", plane.view().astype("i2") - 100)
    grey = plane.view(plane.motion(3, 2, 2))
    colour = np.dstack([grey, 255 - grey, np.where(grey > 120, 255, 0)]).astype("u1")
    PIL.Image.fromarray(colour).save("photo.png")
    assert smmseg("register", "map.tif", "photo.png").code == 0
    assert tifffile.imread(OUT / "map_registered.tif").dtype == "i2"
    with tifffile.TiffFile(OUT / "photo_registered.tif") as file:
        assert (file.pages[0].dtype, file.pages[0].samplesperpixel) == ("u1", 3)
        assert file.pages[0].tags.valueof(33922)[3:5] == (500_000, 4_000_000)


def test_a_crop_has_no_empty_pixel_and_keeps_its_place_on_the_map(smmseg, trio, geotiff, stored):
    geotiff("a.tif", whole := tifffile.imread("a.tif"))
    smmseg("register", *trio, "--crop")
    (top, bottom), (left, right) = stored()["crop"]
    assert (bottom - top) * (right - left) > 0.75 * whole.size
    assert_array_equal(tifffile.imread(OUT / "a_registered.tif"), whole[top:bottom, left:right])
    for name in "bc":
        with tifffile.TiffFile(OUT / f"{name}_registered.tif") as file:
            assert_allclose(file.asarray(), whole[top:bottom, left:right], atol=12)
            corner = file.pages[0].tags.valueof(33922)[3:5]
            assert corner == (500_000 + 30 * left, 4_000_000 - 30 * top)


def test_volumes_are_registered_in_world_space(smmseg, scans, stored):
    assert smmseg("register", "t1.nii.gz", "t2.nii.gz").code == 0
    assert_allclose(stored()["images"][1]["matrix"], scans, atol=0.1)
    reference, moved = nibabel.load("t1.nii.gz"), nibabel.load(OUT / "t2_registered.nii.gz")
    assert_array_equal(moved.affine, reference.affine)
    assert np.nanmedian(np.abs(moved.get_fdata() - reference.get_fdata())) < 2


@pytest.mark.parametrize(
    "layout",
    [
        {"photometric": "minisblack"},
        {"photometric": "minisblack", "planarconfig": "separate"},
        {"imagej": True, "metadata": {"axes": "TYX"}},
    ],
    ids=["pages", "bands", "time"],
)
def test_one_file_is_an_ensemble_and_comes_back_as_one(smmseg, plane, stored, layout):
    frames = np.array([plane.view(plane.motion(0, n, -n / 2)) for n in range(4)]).astype("u2")
    tifffile.imwrite("series.tif", frames, **layout)
    assert smmseg("register", "series.tif", "--reference", 2).code == 0
    assert [entry["frame"] for entry in stored()["images"]] == [1, 2, 3, 4]
    with tifffile.TiffFile(OUT / "series_registered.tif") as file:
        aligned, axes = file.asarray(), file.series[0].axes
    with tifffile.TiffFile("series.tif") as file:
        assert (aligned.shape, aligned.dtype) == (frames.shape, frames.dtype)
        assert axes == file.series[0].axes.replace("Q", "Z")
    assert np.abs(aligned.astype(int) - frames[1])[INNER].mean() < 1


def test_the_aligned_file_can_be_named(smmseg, trio):
    tifffile.imwrite("series.tif", tifffile.imread(list(trio)), photometric="minisblack")
    assert smmseg("register", "series.tif", "-o", "new/aligned.tif").code == 0
    assert names("new") == ["aligned.tif"]
    assert smmseg("register", "series.tif", "-o", "series.tif").refused("is an input")
    assert smmseg("register", "series.tif", "-o", "aligned.png").refused("PNG cannot hold")


def test_namesakes_get_an_output_each(smmseg, trio, stored):
    for name, folder in zip(trio, ("mon", "tue", "wed"), strict=True):
        Path(folder).mkdir()
        Path(name).rename(f"{folder}/scan.tif")
    smmseg("register", "mon/scan.tif", "tue/scan.tif", "wed/scan.tif")
    expected = [f"{folder}_scan_registered.tif" for folder in ("mon", "tue", "wed")]
    assert [entry["output"] for entry in stored()["images"]] == expected
    assert set(expected) < set(names())


@given(st.lists(st.from_regex(r"\A([aA]/)?[aA](_(a|1|2|tif))?\.(tif|png)\Z"), max_size=6))
def test_no_two_stems_are_alike_even_without_case(paths):
    assert len({stem.lower() for stem in distinct_stems(list(map(Path, paths)))}) == len(paths)


def test_a_rerun_replaces_its_results_and_keeps_those_of_another_ensemble(smmseg, trio, stored):
    smmseg("register", "a.tif", "b.tif", "--itk")
    assert smmseg("register", "b.tif", "a.tif").code == 0
    assert not list(OUT.glob("*.tfm"))
    before = stored()
    assert smmseg("register", "a.tif", "c.tif").refused("--overwrite")
    assert stored() == before
    assert smmseg("register", "a.tif", "c.tif", "--overwrite").code == 0
    assert {"b_registered.tif", "c_registered.tif"} & set(names()) == {"c_registered.tif"}


def test_an_input_is_never_replaced(smmseg, trio):
    Path("b.tif").rename("a_registered.tif")
    run = smmseg("register", "a.tif", "a_registered.tif", "-o", ".", "--overwrite")
    assert run.refused("a_registered.tif: is an input")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["a.tif"], "at least two images"),
        (["a.tif", "gone.tif"], "gone.tif: no such file"),
        (["a.tif", "stack.tif"], "stack.tif is a 3-D stack and a.tif is a 2-D image"),
        (["stack.tif", "scan.nii"], "scan.nii is a 3-D volume in world space"),
        (["a.tif", "b.tif", "--reference", "0"], "numbered 1 to 2"),
        (["a.tif", "b.tif", "--mask", "stack.tif"], "another grid"),
        (["a.tif", "b.tif", "--mask", "zero.tif"], "zero.tif: the mask is empty"),
        (["a.tif", "b.tif", "--model", "afine"], "did you mean 'affine'"),
        (["a.tif", "b.tif", "-o", "one.tif"], "give -o a folder"),
        (["a.tif", "b.tif", "-o", "c.tif/out"], "not a folder"),
    ],
)
def test_unusable_input_gets_one_line_and_no_output(smmseg, trio, arguments, words):
    tifffile.imwrite("stack.tif", np.ones((5, 9, 9), "u1"))
    tifffile.imwrite("zero.tif", np.zeros((96, 112), "u1"))
    nibabel.save(nibabel.Nifti1Image(np.ones((5, 9, 9), "u1"), np.eye(4)), "scan.nii")
    before = names(".")
    assert smmseg("register", *arguments).refused(words)
    assert names(".") == before


def test_odd_names_stay_text(smmseg, trio, stored):
    odd = ["=$^$ [b]é.tif", "影像\t$x_$.tif"]
    for name, new in zip(trio, odd, strict=False):
        Path(name).rename(new)
    run = smmseg("register", *odd, "--scatter")
    assert (run.code, run.err) == (0, "")
    assert odd[0] in run.out
    assert [entry["path"] for entry in stored()["images"]] == odd


def test_transforms_alone_load_no_heavy_library(trio):
    command = [sys.executable, "-X", "importtime", "-m", "smmseg", "register", *trio]
    run = subprocess.run(
        [*command, "--transforms-only"], capture_output=True, text=True, check=True
    )
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in run.stderr.splitlines()}
    assert "tifffile" in loaded
    assert not loaded & {"PIL", "imageio", "matplotlib", "nibabel", "rich", "ruamel", "scipy"}


def test_a_full_disk_leaves_the_earlier_results_as_they_were(smmseg, trio):
    resource = pytest.importorskip("resource")
    smmseg("register", *trio, "--itk")
    before = {path: path.read_bytes() for path in OUT.iterdir()}
    run = subprocess.run(
        [sys.executable, "-B", "-m", "smmseg", "register", *trio, "--model", "affine"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        capture_output=True,
        text=True,
    )
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert {path: path.read_bytes() for path in OUT.iterdir()} == before


def test_the_summary_names_the_model_and_the_files_within_80_columns(smmseg, trio):
    folder = Path("a long folder name" * 5)
    folder.mkdir()
    lines = smmseg(
        "register", *(Path(name).rename(folder / name) for name in trio)
    ).out.splitlines()
    assert max(map(len, lines)) <= 80
    assert "3 of 3 registered with the rigid model." in lines
    assert lines[-2:] == ["  *_registered.tif (3 files)", "  before_after.png"]
    assert smmseg("register", folder).refused(f"smmseg register '{folder}'/*.tif")


def test_a_fit_that_will_not_fit_in_memory_is_refused(smmseg, monkeypatch):
    monkeypatch.setattr("smmseg.io.limits.free_memory", lambda: 260e6)
    for name in ("a.tif", "b.tif"):
        tifffile.imwrite(name, shape=(1400, 1400), dtype="u1")
    assert smmseg("register", "a.tif", "b.tif", "--model", "deformable").refused("2 images need")
    assert smmseg("register", "a.tif", "b.tif", "--transforms-only").code == 1


def test_one_large_file_after_many_small_ones_is_counted_once(smmseg, monkeypatch):
    monkeypatch.setattr("smmseg.io.limits.free_memory", lambda: 300e6)
    names = [f"{index}.tif" for index in range(30)]
    for name in names:
        tifffile.imwrite(name, shape=(1400 if name == names[-1] else 40,) * 2, dtype="u1")
    assert smmseg("register", *names, "--transforms-only").code == 1
