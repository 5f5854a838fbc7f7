from pathlib import Path

import nibabel
import numpy as np
import PIL.Image
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

OUT = Path("smmseg-out")
STORED = OUT / "transforms.json"


def regions(values):
    return np.array([0, 7, 300], "u2")[np.digitize(values, (105, 135))]


@pytest.mark.parametrize("options", [[], ["--crop"]])
def test_apply_repeats_register_without_the_reference(smmseg, trio, geotiff, options):
    geotiff("a.tif", tifffile.imread("a.tif"))
    smmseg("register", *trio, *options)
    Path("a.tif").unlink()
    Path("moved").mkdir()
    Path("b.tif").rename("moved/b.tif")
    run = smmseg("apply", STORED, "moved/b.tif")
    assert (run.code, run.out.strip()) == (0, str(OUT / "b_on_a.tif"))
    assert (OUT / "b_on_a.tif").read_bytes() == (OUT / "b_registered.tif").read_bytes()


@pytest.mark.parametrize("options", [[], ["--crop"]])
def test_labels_go_there_and_back_with_their_own_numbers(smmseg, trio, stored, options):
    smmseg("register", *trio, *options)
    drawn = regions(tifffile.imread("b.tif"))
    PIL.Image.fromarray(drawn).save("drawn.png")
    smmseg("apply", STORED, "drawn.png", "--as", "b.tif", "--labels", "-o", "there.tif")
    there = tifffile.imread("there.tif")
    assert set(np.unique(there)) == {0, 7, 300}
    assert np.mean(there == regions(tifffile.imread(OUT / "b_registered.tif"))) > 0.85
    smmseg("apply", STORED, "there.tif", "--as", "b.tif", "--labels", "--inverse", "-o", "back.png")
    assert np.mean((np.array(PIL.Image.open("back.png")) == drawn)[16:-16, 16:-16]) > 0.98


def test_the_inverse_takes_the_whole_reference_even_after_a_crop(smmseg, trio):
    smmseg("register", *trio, "--crop")
    smmseg("apply", STORED, "a.tif", "--as", "c_registered.tif", "--inverse")
    assert np.nanmean(np.abs(tifffile.imread(OUT / "a_on_c.tif") - tifffile.imread("c.tif"))) < 1


def test_a_volume_may_be_on_any_grid_in_the_same_world(smmseg, scans, head):
    smmseg("register", "t1.nii.gz", "t2.nii.gz", "--transforms-only")
    reference = nibabel.load("t1.nii.gz")
    expected, header = regions(reference.get_fdata()), reference.header.copy()
    fine = head.to_point @ np.diag([0.5, 0.5, 0.5, 1])
    labels = regions(head.view(scans, fine, (88, 80, 64)))
    nibabel.save(nibabel.Nifti1Image(labels, fine), "labels.nii.gz")
    for name in ("t1.nii.gz", "t2.nii.gz"):
        Path(name).unlink()
    assert smmseg("apply", STORED, "labels.nii.gz", "--as", "t2.nii.gz", "--labels").code == 0
    moved = nibabel.load(OUT / "labels_on_t1.nii.gz")
    assert_array_equal(moved.get_sform(), header.get_sform())
    assert np.mean((moved.get_fdata() == expected)[6:-6, 6:-6, 6:-6]) > 0.9

    Path("labels.nii.gz").rename("t2.nii.gz")
    assert smmseg("apply", STORED, "t2.nii.gz").refused("is not the t2.nii.gz that was")


def test_each_frame_of_a_second_file_follows_its_own_transform(smmseg, trio):
    frames = tifffile.imread(list(trio))
    tifffile.imwrite("nuclei.tif", frames, photometric="minisblack")
    tifffile.imwrite("actin.tif", -frames, photometric="minisblack")
    smmseg("register", "nuclei.tif")
    aligned = tifffile.imread(OUT / "nuclei_registered.tif")
    smmseg("apply", STORED, "actin.tif", "--as", "nuclei.tif")
    assert_allclose(tifffile.imread(OUT / "actin_on_nuclei.tif"), -aligned)
    assert smmseg("apply", STORED, "c.tif", "--as", "nuclei.tif").refused("--frame")
    assert smmseg("apply", STORED, "c.tif", "--as", "nuclei.tif", "--frame", 4).refused("frame 4")
    smmseg("apply", STORED, "c.tif", "--as", "nuclei.tif", "--frame", 3, "-o", "third.tif")
    assert_allclose(tifffile.imread("third.tif"), aligned[2])


def test_a_flagged_transform_is_applied_with_a_warning(smmseg, trio):
    tifffile.imwrite("blank.tif", np.zeros((96, 112), "u1"))
    smmseg("register", *trio, "blank.tif", "--transforms-only")
    run = smmseg("apply", STORED, "b.tif", "--as", "blank.tif", "-o", "moved.tif")
    assert (run.code, "blank.tif did not register" in run.err) == (1, True)
    assert Path("moved.tif").exists()


def test_a_shell_loop_loses_nothing(smmseg, trio):
    smmseg("register", *trio, "--transforms-only")
    for name in "bc":
        Path(name).mkdir()
        tifffile.imwrite(f"{name}/labels.tif", regions(tifffile.imread(f"{name}.tif")))
    first, second = (("apply", STORED, f"{n}/labels.tif", "--as", f"{n}.tif") for n in "bc")
    assert smmseg(*first).code == smmseg(*first).code == 0
    assert smmseg(*second).refused("--overwrite")
    assert smmseg(*second, "--overwrite").code == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([STORED, "small.tif"], "say with --as whose transform to use: a.tif, b.tif, c.tif"),
        ([STORED, "small.tif", "--as", "b.tif"], "small.tif is on another grid"),
        ([STORED, "b.tif", "--labels", "--interpolation", "cubic"], "would invent labels"),
        ([STORED, "b.tif", "-o", "b.tif"], "is an input"),
        ([STORED, "b.tif", "-o", "b.png"], "PNG cannot hold float32"),
        (["b.tif", STORED], "b.tif: not valid JSON"),
    ],
)
def test_unusable_input_gets_one_line(smmseg, trio, arguments, words):
    smmseg("register", *trio, "--transforms-only")
    tifffile.imwrite("small.tif", np.ones((9, 9), "u1"))
    assert smmseg("apply", *arguments).refused(words)
    assert list(OUT.iterdir()) == [STORED]


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_a_plain_label_map_is_not_interpolated_unless_asked(smmseg, trio, dtype):
    smmseg("register", *trio)
    tifffile.imwrite("drawn.tif", regions(tifffile.imread("b.tif")).astype(dtype))
    command = "apply", STORED, "drawn.tif", "--as", "b.tif", "-o", "moved.tif"
    assert "--no-labels" in smmseg(*command).err
    assert set(np.unique(tifffile.imread("moved.tif"))) == {0, 7, 300}
    assert smmseg(*command, "--no-labels").err == ""
    assert len(np.unique(tifffile.imread("moved.tif"))) > 50
    tifffile.imwrite("drawn.tif", tifffile.imread("b.tif").round().astype(dtype))
    assert smmseg(*command).err == ""
    tifffile.imwrite("drawn.tif", tifffile.imread("b.tif") / 1e5)
    assert smmseg(*command).err == ""
