"""NRRD, MetaImage, MGZ and ITK's view of NIfTI. SimpleITK writes inputs, and judges outputs."""

from pathlib import Path

import nibabel as nib
import nrrd
import numpy as np
import PIL.Image
import pytest
import SimpleITK
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from smmseg import io
from smmseg.errors import InputError
from smmseg.io.formats.registry import identify

VALUES = np.random.default_rng(0).integers(-999, 999, (7, 6, 5), "i2")
TURN = Rotation.from_euler("xyz", [10, -15, 20], degrees=True).as_matrix()
AFFINE = nib.affines.from_matvec(TURN * [1, 1.2, 2], [-20, 30, 5])
ITK_NAMES = ["a.nrrd", "a.nhdr", "a.mha", "a.mhd"]


@pytest.fixture(autouse=True)
def twin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nib.save(nib.Nifti1Image(VALUES, AFFINE), "twin.nii")
    SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)


def itk_space(name):
    format = identify(Path(name))
    return format.codec.itk_space(Path(name), format.name, io.read_image(name).geometry)


def assert_placed_as_in_itk(name):
    """ITK finds each pixel's value at the point that `itk_space` gives it."""
    image, theirs, space = io.read_image(name), SimpleITK.ReadImage(name), itk_space(name)
    assert len(space) - 1 == theirs.GetDimension()
    for index in list(np.ndindex(image.geometry.shape))[::7]:
        point = space @ [*(*index, 0)[: len(space) - 1], 1]
        found = theirs.TransformPhysicalPointToContinuousIndex(point[:-1].tolist())
        assert_allclose(found, np.rint(found), atol=1e-3)
        assert_array_equal(
            np.ravel(theirs[np.rint(found).astype(int).tolist()]), image.values[:, *index]
        )


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("name", ITK_NAMES)
def test_a_volume_is_its_nifti_twin_and_its_labels_lie_on_it(name, compressed):
    SimpleITK.WriteImage(source := SimpleITK.ReadImage("twin.nii"), name, compressed)
    image = io.read_image(name)
    assert_array_equal(image.values[0], VALUES, strict=True)
    assert_allclose(image.geometry.world, AFFINE, atol=1e-5)
    assert len(io.source_files(name)) == 1 + name.endswith(("hdr", "mhd"))
    io.write_labels(
        output := f"labels{io.label_suffix(image.geometry)}", VALUES > 0, image.geometry
    )
    assert SimpleITK.ReadImage(output).IsSameImageGeometryAs(source, 1e-5, 1e-5)
    assert_placed_as_in_itk(name)


@pytest.mark.parametrize("name", ["a.nrrd", "a.mha"])
@pytest.mark.parametrize(
    ("shape", "vector"),
    [((6, 5), False), ((6, 5, 2), True), ((4, 6, 5, 3), True), ((1, 6, 5), False)],
)
def test_slices_and_vectors(name, shape, vector):
    source = SimpleITK.GetImageFromArray(
        np.arange(np.prod(shape), dtype="f4").reshape(shape), vector
    )
    source.SetSpacing((0.5, 2, 3)[: source.GetDimension()])
    source.SetOrigin((4, -5, 6)[: source.GetDimension()])
    SimpleITK.WriteImage(source, name)
    assert_placed_as_in_itk(name)


@pytest.mark.parametrize("name", ["a.nrrd", "a.mha"])
def test_a_fourth_axis_is_channels(name):
    volume = SimpleITK.ReadImage("twin.nii")
    SimpleITK.WriteImage(SimpleITK.JoinSeries([volume, -volume]), name)
    image = io.read_image(name)
    assert_array_equal(image.values, [VALUES, -VALUES])
    assert_allclose(image.geometry.world, AFFINE, atol=1e-5)


@pytest.mark.parametrize(
    "header",
    [
        {"space": "right-anterior-superior", "space directions": AFFINE[:3, :3].T},
        {"space": "LAS", "space directions": AFFINE[:3, :3].T, "space origin": [1, 2, 3]},
        {"space": "LPS", "space directions": np.eye(3), "space units": ["microns"] * 3},
        {"spacings": [1, 2, 3], "endian": "big"},
    ],
)
def test_every_space_of_nrrd(header):
    nrrd.write("a.nrrd", VALUES, dict(header))
    assert_placed_as_in_itk("a.nrrd")
    assert io.read_image("a.nrrd").geometry.spacing[0] == pytest.approx(
        1e-3 if "space units" in header else 1
    )


@pytest.mark.parametrize("files", ["LIST\ns0.raw\ns1.raw\ns2.raw\ns3.raw\ns4.raw", "s%d.raw 0 4 1"])
def test_a_metaimage_written_by_hand_over_raw_slices(files):
    for number, plane in enumerate(VALUES.T):
        Path(f"s{number}.raw").write_bytes(b"junk" + plane.astype(">i2").tobytes())
    Path("a.mhd").write_text(
        "NDims = 3\nDimSize = 7 6 5\nElementType = MET_SHORT\nHeaderSize = -1\n"
        "ElementSize = 1 2 3\n"
        f"Position = 4 5 6\nElementByteOrderMSB = True\nElementDataFile = {files}\n"
    )
    assert_placed_as_in_itk("a.mhd")
    Path("s3.raw").unlink()
    with pytest.raises(InputError, match=r"s3\.raw, which holds a part of it, is missing"):
        io.read_image("a.mhd")


@pytest.mark.parametrize("name", ["a.mgz", "a.mgh"])
def test_freesurfer(name):
    nib.save(nib.MGHImage(VALUES, AFFINE), name)
    image = io.read_image(name)
    assert_array_equal(image.values[0], VALUES, strict=True)
    assert_allclose(image.geometry.world, AFFINE, atol=1e-5)
    assert image.geometry.placement.stated


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("name", ["a.nrrd", "a.mha", "a.mgz"])
def test_truncated_scans(name, compressed):
    if name == "a.mgz":
        nib.save(nib.MGHImage(VALUES, AFFINE), name)
    else:
        SimpleITK.WriteImage(SimpleITK.ReadImage("twin.nii"), name, compressed)
    content = Path(name).read_bytes()
    for size in range(40, len(content) - 30, 37):
        Path(name).write_bytes(content[:size])
        with pytest.raises(InputError, match="truncated"):
            io.read_image(name)


SHEARED = AFFINE @ nib.affines.from_matvec(np.eye(3) + np.diag([0.2, 0], 1))
QFORM = nib.affines.from_matvec(np.diag([1, 1.2, 2]), [3, 4, 5])


@pytest.mark.parametrize("sform", [AFFINE, SHEARED], ids=["turned", "sheared"])
@pytest.mark.parametrize("codes", [(1, 1), (1, 2), (2, 4), (0, 2), (1, 0), (0, 0)], ids=str)
@pytest.mark.parametrize("part", [np.s_[:], np.s_[:, :, :1], np.s_[:, :1]], ids=["xyz", "xy", "xz"])
@pytest.mark.parametrize("unit", ["mm", "micron"])
def test_itk_takes_the_qform_or_the_sform(sform, codes, part, unit):
    scan = nib.Nifti1Image(VALUES[part], None)
    scan.set_qform(QFORM, codes[0])
    scan.set_sform(sform, codes[1])
    scan.header.set_xyzt_units(unit)
    nib.save(scan, "a.nii")
    if sform is SHEARED and codes == (0, 2):
        with pytest.raises(InputError, match="sheared"):
            itk_space("a.nii")
    else:
        assert_placed_as_in_itk("a.nii")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_itk_ignores_the_orientation_in_exif(orientation):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    PIL.Image.fromarray(VALUES[0].astype("u1")).save("a.png", exif=exif)
    assert_placed_as_in_itk("a.png")


@pytest.mark.parametrize("dtype", ["i2", "i4"])  # ImageJ's flavour, and OME's.
@pytest.mark.parametrize("depth", [1, 5])
def test_a_scan_keeps_its_place_through_tiff(dtype, depth):
    nib.save(nib.Nifti1Image(VALUES[..., :depth].astype(dtype), AFFINE), "scan.nii")
    io.write_image("scan.tif", io.read_image("scan.nii"))
    image = io.read_image("scan.tif")
    io.write_image("part.tif", image.cropped((slice(2, 7), *image.geometry.whole[1:])))
    io.write_image("back.nii", io.read_image("part.tif"))
    back, expected = nib.load("back.nii"), nib.load("scan.nii").slicer[2:]
    assert_allclose(back.affine, expected.affine, atol=1e-5)
    assert_array_equal(back.get_fdata().squeeze(), expected.get_fdata().squeeze())


def test_a_scan_in_tiff_is_a_scan_to_us_and_a_stack_to_itk():
    io.write_image("scan.tif", io.read_image("twin.nii"))
    geometry = io.read_image("scan.tif").geometry
    flipped = io.conform(io.read_image("scan.tif"), _flipped_twin().geometry)
    assert_array_equal(flipped.values[0], VALUES[::-1])
    space = identify(Path("scan.tif")).codec.itk_space(Path("scan.tif"), "TIFF", geometry)
    point = SimpleITK.ReadImage("scan.tif").TransformIndexToPhysicalPoint((3, 2, 1))
    assert_allclose((space @ [1, 2, 3, 1])[:3], point)


def _flipped_twin():
    nib.save(nib.load("twin.nii").as_reoriented([[0, -1], [1, 1], [2, 1]]), "flipped.nii")
    return io.read_image("flipped.nii")
