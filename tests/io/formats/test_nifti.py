from itertools import permutations, product

import nibabel as nib
import numpy as np
import pytest

from smmseg.errors import InputError
from smmseg.image import Image
from smmseg.io import (
    conform,
    read_frames,
    read_image,
    read_labels,
    source_files,
    write_frames,
    write_image,
    write_labels,
)

VOLUME = np.random.default_rng(0).integers(0, 200, (5, 6, 3), "i2")
AFFINE = np.array([[-0.5, 0, 0, 12], [0, 0, 3, -16], [0, 0.75, 0, 7], [0, 0, 0, 1]])


@pytest.fixture
def save(tmp_path):
    def save(image, name="a.nii.gz"):
        nib.save(
            nib.Nifti1Image(image, AFFINE) if isinstance(image, np.ndarray) else image,
            tmp_path / name,
        )
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("image", "name"),
    [
        (nib.Nifti1Image(VOLUME[..., None], AFFINE), "a.nii.gz"),
        (nib.Nifti1Image(VOLUME, AFFINE, nib.Nifti1Header(endianness=">"), dtype="i2"), "a.nii"),
        (nib.Nifti2Image(VOLUME, AFFINE), "a.nii"),
        (nib.Nifti1Pair(VOLUME, AFFINE), "a.img"),
        (nib.Nifti1Pair(VOLUME, AFFINE), "a.hdr.gz"),
        (nib.Spm2AnalyzeImage(VOLUME, AFFINE), "a.hdr"),
    ],
)
def test_every_variant_gives_the_same_volume_and_outputs(save, tmp_path, image, name):
    read = read_image(save(image, name))
    assert read.values.dtype == np.int16 and np.array_equal(read.values, [VOLUME])
    assert read.geometry.spacing == (0.5, 0.75, 3) and np.allclose(read.geometry.world, AFFINE)
    write_image(tmp_path / "b.nii.gz", read)
    written = nib.load(tmp_path / "b.nii.gz")
    assert np.array_equal(written.dataobj, VOLUME) and np.allclose(written.affine, AFFINE)


def test_a_pair_needs_both_files(save):
    header, voxels = source_files(save(nib.AnalyzeImage(VOLUME, AFFINE), "a.img"))
    voxels.unlink()
    with pytest.raises(InputError, match=r"a\.hdr: a\.img.* is missing"):
        read_image(header)


@pytest.mark.parametrize(("offset", "dtype"), [(-20, "f4"), (1e6, "f8")])
def test_scaling_keeps_the_contrast(save, offset, dtype):
    image = nib.Nifti1Image(VOLUME, AFFINE)
    image.header.set_slope_inter(2**-7, offset)
    values = read_image(save(image)).values
    assert values.dtype == dtype and np.array_equal((values[0] - offset) * 2**7, VOLUME)


def test_labels_forgive_rounding_but_not_fractions(save):
    assert np.array_equal(read_labels(save(VOLUME * 1.000015)).values, [VOLUME])
    with pytest.raises(InputError, match="not a label map"):
        read_labels(save(VOLUME / 3))


def test_microns_become_millimetres(save):
    image = nib.Nifti1Image(VOLUME, AFFINE)
    image.header.set_xyzt_units("micron")
    assert read_image(save(image)).geometry.spacing == pytest.approx((5e-4, 7.5e-4, 3e-3))


@pytest.mark.parametrize(("axis", "spacing"), [(0, (0.75, 3)), (1, (0.5, 3)), (2, (0.5, 0.75))])
def test_one_slice_is_2d_and_is_written_where_it_was(save, tmp_path, axis, spacing):
    slab = VOLUME.take([1], axis)
    image = read_image(save(slab))
    assert image.geometry.spacing == spacing
    write_labels(tmp_path / "b.nii", image.values[0], image.geometry)
    written = nib.load(tmp_path / "b.nii")
    assert np.array_equal(written.dataobj, slab) and np.array_equal(written.affine, AFFINE)


def test_outputs_keep_both_forms_and_drop_the_scaling(save, tmp_path):
    source = nib.Nifti1Image(VOLUME * 0.37, None, dtype="i2")
    source.set_qform(qform := np.diag([0.5, 0.75, 3, 1]), 1)
    source.set_sform(AFFINE, 4)
    part = read_image(save(source)).cropped(np.s_[2:, 1:, :])
    write_labels(tmp_path / "b.nii", labels := VOLUME[2:, 1:] % 4, part.geometry)
    written, shift = nib.load(tmp_path / "b.nii"), nib.affines.from_matvec(np.eye(3), (2, 1, 0))
    assert np.array_equal(written.get_fdata(), labels) and written.get_data_dtype() == np.uint8
    assert (written.header["qform_code"], written.header["sform_code"]) == (1, 4)
    assert np.allclose([written.get_qform(), written.get_sform()], [qform @ shift, AFFINE @ shift])


def test_the_fourth_axis_is_channels_or_frames(save, tmp_path):
    source = nib.Nifti1Image(series := np.stack([VOLUME, -VOLUME], -1), AFFINE)
    source.header["pixdim"][4] = 2.5
    path = save(source)
    assert np.array_equal(read_image(path).values, [VOLUME, -VOLUME])
    frames = read_frames(path)
    assert np.array_equal([image.values[0] for image in frames.images], [VOLUME, -VOLUME])
    write_frames(tmp_path / "b.nii", frames.images, like=frames)
    written = nib.load(tmp_path / "b.nii")
    assert np.array_equal(written.dataobj, series) and written.header.get_zooms()[3] == 2.5


def test_a_mask_conforms_in_all_48_orientations(save):
    geometry = read_image(save(VOLUME)).geometry
    rounded = nib.Nifti1Image(VOLUME, AFFINE + np.pad(np.full((3, 4), 4e-5), ((0, 1), (0, 0))))
    for axes, flips in product(permutations(range(3)), product((1, -1), repeat=3)):
        mask = read_image(save(rounded.as_reoriented(np.column_stack([axes, flips]))))
        conformed = conform(mask.masked(mask.values[0] > 50), geometry)
        assert np.array_equal(conformed.values, [VOLUME])
        assert np.array_equal(conformed.valid, VOLUME > 50)


@pytest.mark.parametrize(
    "other",
    [
        Image.from_array(VOLUME, world=AFFINE @ nib.affines.from_matvec(np.eye(3), (1, 0, 0))),
        Image.from_array(VOLUME, world=AFFINE @ np.diag([1, 1.1, 1, 1])),
        Image.from_array(VOLUME[1:], world=AFFINE),
        Image.from_array(VOLUME[..., 0]),
    ],
)
def test_another_space_is_refused_with_both_grids(save, other):
    with pytest.raises(InputError, match=r"^mask is on another grid: . x 6.*0.5 x 0.75 x 3 mm"):
        conform(other, read_image(save(VOLUME)).geometry, "mask")


def test_analyze_has_no_position_to_disagree_with(save):
    mask = read_image(save(nib.AnalyzeImage(VOLUME, AFFINE), "mask.hdr"))
    assert np.array_equal(conform(mask, read_image(save(VOLUME)).geometry).values, [VOLUME])


def test_a_text_matrix_beside_analyze_is_not_spms(tmp_path):
    nib.save(nib.AnalyzeImage(np.ones((4, 5, 6), "u1"), np.diag([2, 3, 4, 1])), tmp_path / "a.hdr")
    np.savetxt(tmp_path / "a.mat", np.eye(4))
    assert read_image(tmp_path / "a.hdr").geometry.spacing == (2, 3, 4)


def test_free_text_is_not_kept_in_the_header(tmp_path):
    scan = nib.Nifti1Image(np.ones((4, 5, 6), "u1"), np.eye(4))
    scan.header["descrip"] = scan.header["db_name"] = scan.header["aux_file"] = b"Doe^Jane"
    nib.save(scan, tmp_path / "a.nii")
    assert b"Doe" not in read_image(tmp_path / "a.nii").geometry.header.block
