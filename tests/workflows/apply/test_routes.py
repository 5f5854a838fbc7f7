"""Whose transform a file gets, and chains of transforms."""

import json
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

STORED = "smmseg-out/transforms.json"


def test_a_file_is_known_by_its_content(smmseg, trio):
    smmseg("register", *trio)
    Path("b.tif").rename("renamed.tif")
    shutil.copy("c.tif", "b.tif")  # The content of one image, under the name of another.
    smmseg("apply", STORED, "renamed.tif", "b.tif", "-o", "out")
    for ours, theirs in (("renamed", "b"), ("b", "c")):
        moved = tifffile.imread([f"out/{ours}_on_a.tif", f"smmseg-out/{theirs}_registered.tif"])
        assert_array_equal(*moved)


def test_a_namesake_is_refused_before_anything_is_written(smmseg, trio):
    smmseg("register", *trio, "--transforms-only")
    tifffile.imwrite("b.tif", tifffile.imread("b.tif")[::-1])
    run = smmseg("apply", STORED, "c.tif", "b.tif", "-o", "out")
    assert run.refused("b.tif is not the b.tif that was registered", "--as")
    assert not Path("out").exists()
    assert smmseg("apply", STORED, "b.tif", "--as", "b.tif", "-o", "out").code == 0


def test_a_chain_is_resampled_once(smmseg, planted):
    """Two half pixels are a whole one, which blurs nothing."""
    half = [[1, 0, 0.5], [0, 1, 0], [0, 0, 1]]
    planted(half, "first.json", ("middle.tif", "b.tif"))
    planted(half, "second.json", ("end.tif", "middle.tif"))
    tifffile.imwrite("b.tif", noise := np.random.default_rng(0).random((60, 80)))
    assert smmseg("apply", "first.json", "b.tif", "--then", "second.json", "-o", "out").code == 0
    assert_array_equal(tifffile.imread("out/b_on_end.tif")[:, :-1], noise[:, 1:])


@pytest.mark.parametrize("link", [[], ["--via", "a_registered.tif"]])
def test_a_chain_goes_in_order_both_ways_also_through_a_crop(smmseg, trio, link):
    smmseg("register", "a.tif", "b.tif", "--crop", "-o", "first")
    middle = "first/a_registered.tif" if link else "a.tif"
    smmseg("register", "c.tif", middle, "--transforms-only", "-o", "second")
    chain = "--as", "b.tif", "--then", "second/transforms.json", *link
    for source, goal, way in (("b.tif", "c.tif", []), ("c.tif", "b.tif", ["--inverse"])):
        assert (
            smmseg("apply", "first/transforms.json", source, *chain, *way, "-o", "m.tif").code == 0
        )
        assert np.nanmean(np.abs(tifffile.imread("m.tif") - tifffile.imread(goal))) < 1


def test_each_volume_of_a_series_goes_to_a_template_through_a_scan(smmseg, scans, head):
    volumes = np.stack([head.view(head.motion(0, n, 0, 1)) for n in (2, -1)], axis=-1)
    nibabel.save(nibabel.Nifti1Image(volumes, head.to_point), "bold.nii.gz")
    rigid = "--model", "rigid", "--no-search", "--transforms-only", "-o"
    smmseg("register", "bold.nii.gz", "--reference", "t1.nii.gz", *rigid, "one")
    smmseg("register", "t2.nii.gz", "t1.nii.gz", *rigid, "two")
    smmseg("apply", "one/transforms.json", "bold.nii.gz", "--then", "two/transforms.json")
    moved, template = nibabel.load("smmseg-out/bold_on_t2.nii.gz"), nibabel.load("t2.nii.gz")
    assert_allclose(moved.affine, template.affine)
    gaps = np.abs(moved.get_fdata() - template.get_fdata()[..., None])
    assert gaps.shape[-1] == 2
    assert np.nanmedian(gaps, axis=(0, 1, 2)).max() < 2


def test_a_chain_that_does_not_join_is_refused(smmseg, trio):
    smmseg("register", "a.tif", "b.tif", "--transforms-only", "-o", "first")
    smmseg("register", "a.tif", "c.tif", "--transforms-only", "-o", "same")
    tifffile.imwrite("a.tif", tifffile.imread("a.tif")[:80])
    smmseg("register", "c.tif", "a.tif", "--transforms-only", "-o", "other")
    command = "apply", "first/transforms.json", "b.tif", "--then"
    assert smmseg(*command, "same/transforms.json").refused("would not move it")
    assert smmseg(*command, "other/transforms.json").refused("was not registered in", "--via")
    assert smmseg(*command, "other/transforms.json", "--via", "a.tif").refused("not on the grid")


def test_a_reference_that_matched_nothing_fails_the_move(smmseg, planted):
    record = json.loads(Path(planted(np.eye(3))).read_text())
    record["images"][0] |= {"reference": True, "ok": False, "reason": "it matches no other image"}
    Path("t.json").write_text(json.dumps(record))
    tifffile.imwrite("b.tif", shape=(60, 80), dtype="u1")
    run = smmseg("apply", "t.json", "b.tif", "--no-labels")
    assert (run.code, run.err) == (1, "a.tif did not register: it matches no other image\n")
