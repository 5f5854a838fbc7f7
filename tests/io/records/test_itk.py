"""SimpleITK, given the same files and our exported transform, must reproduce our images."""

from pathlib import Path

import nibabel
import numpy as np
import PIL.Image
import pytest
import SimpleITK
import tifffile
from skimage.transform import warp

from smmseg.io import read_image
from smmseg.io.records.itk import ItkGrid, write_itk
from smmseg.transforms import Warp, resample


def assert_reproduced(smmseg, stored, fixed, moving, tolerance=0.01, model="affine"):
    smmseg("register", fixed, moving, "--itk", "--model", model)
    entry = stored()["images"][1]
    assert np.abs(entry["matrix"] - np.eye(len(entry["matrix"]))).max() > 0.5
    prefix = f"smmseg-out/{moving.split('.')[0]}"
    if model == "affine":
        transform = SimpleITK.ReadTransform(f"{prefix}_transform.tfm")
    else:
        field = SimpleITK.ReadImage(f"{prefix}_displacement.nii.gz", SimpleITK.sitkVectorFloat64)
        transform = SimpleITK.DisplacementFieldTransform(field)
    images = [SimpleITK.ReadImage(name, SimpleITK.sitkFloat32) for name in (moving, fixed)]
    warped = SimpleITK.GetArrayFromImage(SimpleITK.Resample(*images, transform))
    ours = read_image(Path("smmseg-out", entry["output"]))
    theirs = warped if ours.geometry.world is None else warped.T.squeeze()
    assert ours.valid.mean() > 0.5
    assert np.abs(ours.values[0] - theirs)[ours.valid].max() < tolerance


@pytest.mark.parametrize("unit", ["NONE", "INCH", "CENTIMETER"])
@pytest.mark.parametrize("scene", ["plane", "stack"])
def test_tiff(smmseg, stored, request, scene, unit):
    scene = request.getfixturevalue(scene)
    motion = scene.motion(4, *[2, -1, 1][: len(scene.shape)])
    tifffile.imwrite("a.tif", scene.view(), resolution=(72, 72), resolutionunit=unit)
    tifffile.imwrite("b.tif", scene.view(motion))
    assert_reproduced(smmseg, stored, "a.tif", "b.tif")


def test_pictures_with_a_print_resolution(smmseg, stored, plane):
    for name, motion in (("a.png", plane.motion(0)), ("b.jpg", plane.motion(4, 2, -1))):
        PIL.Image.fromarray(plane.view(motion).astype("u1")).save(name, dpi=(300, 300))
    assert_reproduced(smmseg, stored, "a.png", "b.jpg", tolerance=1.6)


def test_nifti_volumes(smmseg, stored, scans):
    assert_reproduced(smmseg, stored, "t1.nii.gz", "t2.nii.gz")


@pytest.mark.parametrize("model", ["affine", "projective"])
@pytest.mark.parametrize("shape", [(96, 112), (96, 112, 1), (96, 1, 112)], ids=str)
def test_nifti_slices(smmseg, stored, plane, shape, model):
    world = np.array([[1.6, -1.2, 0, 5], [1.2, 1.6, 0, -7], [0, 0, 1, 0], [0, 0, 0, 1]])
    nibabel.save(nibabel.Nifti1Image(plane.view().reshape(shape), world), "a.nii")
    moved = plane.view(plane.motion(4, 2, -1)).reshape(shape)
    nibabel.save(nibabel.Nifti1Image(moved, np.diag([2, 2, 1, 1])), "b.nii")
    assert_reproduced(smmseg, stored, "a.nii", "b.nii", model=model)


@pytest.mark.parametrize("suffix", [".hdr", ".nii"])
def test_volumes_that_state_no_position(smmseg, stored, head, suffix):
    for name, motion in (("a", head.motion(0)), ("b", head.motion(4, 2, -1, 1))):
        kind = nibabel.AnalyzeImage if suffix == ".hdr" else nibabel.Nifti1Image
        image = kind(head.view(motion), None)
        image.header.set_zooms((1.5, 1.5, 2))
        nibabel.save(image, name + suffix)
    assert_reproduced(smmseg, stored, "a" + suffix, "b" + suffix)


def test_a_homography_is_written_as_a_field(smmseg, stored, plane):
    tilt = np.array([[1, 0, 2], [0, 1, -1], [4e-4, -3e-4, 1]])
    tifffile.imwrite("a.tif", plane.view(), resolution=(72, 72))
    tifffile.imwrite("b.tif", warp(plane.view(), np.linalg.inv(tilt), order=3, mode="reflect"))
    assert_reproduced(smmseg, stored, "a.tif", "b.tif", model="projective")


def test_a_slice_and_a_picture_are_refused_before_the_fit(smmseg, plane):
    nibabel.save(nibabel.Nifti1Image(plane.view()[..., None], np.eye(4)), "a.nii")
    tifffile.imwrite("b.tif", plane.view())
    assert smmseg("register", "a.nii", "b.tif", "--itk").refused("2-D and the other as 3-D")


@pytest.mark.parametrize("names", [("t1.nii.gz", "t2.nii.gz"), ("a.tif", "b.tif")], ids=str)
def test_a_warp_of_volumes_is_written_as_a_field(smmseg, scans, stack, names):
    tifffile.imwrite("a.tif", stack.view(), resolution=(72, 72))
    tifffile.imwrite("b.tif", stack.view(stack.motion(4, 2, -1, 1)))
    fixed, moving = map(read_image, names)
    grid = fixed.geometry
    lattice = grid.index_to_point @ np.diag([*(np.array(grid.shape) / 4), 1])
    shifts = np.random.default_rng(0).uniform(-0.1, 0.1, (3, 5, 5, 5))
    bend = Warp(stack.motion(4, 2, -1, 1), lattice, shifts)
    grids = (ItkGrid.of(Path(name), read_image(name).geometry) for name in names)
    write_itk(Path("field.nii.gz"), bend, *grids)
    field = SimpleITK.ReadImage("field.nii.gz", SimpleITK.sitkVectorFloat64)
    images = [SimpleITK.ReadImage(name, SimpleITK.sitkFloat32) for name in names[::-1]]
    warped = SimpleITK.Resample(*images, SimpleITK.DisplacementFieldTransform(field))
    theirs, ours = SimpleITK.GetArrayFromImage(warped), resample(moving, bend, grid)
    assert ours.valid.mean() > 0.3
    gaps = ours.values[0] - (theirs.T if grid.in_world_space else theirs)
    assert np.abs(gaps)[ours.valid].max() < 0.01
