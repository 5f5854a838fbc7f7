"""SimpleITK writes the series, and judges where we put their labels."""

import locale
import struct
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import SimpleITK
from numpy.testing import assert_allclose, assert_array_equal

from smmseg import io
from smmseg.errors import InputError
from smmseg.workflows.paths.finding import find_images

VALUES = np.random.default_rng(0).integers(0, 99, (5, 24, 32), "i2")
VALUES[:, 6:18, 10:] += 900


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = locale.setlocale(locale.LC_ALL)
    yield
    locale.setlocale(locale.LC_ALL, before)  # SimpleITK leaves it as "C" after DICOM.


def series(folder, number=3, study=1, depths=(0, 3, 6, 9, 12), name="IM{}_{}", tilt=0.0):
    """Write slices with names like a scanner's, in another order than that of their positions."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    writer, paths = SimpleITK.ImageFileWriter(), []
    writer.KeepOriginalImageUIDOn()
    writer.SetImageIO("GDCMImageIO")
    for index, depth in enumerate(depths):
        plane = SimpleITK.GetImageFromArray(VALUES[index])
        plane.SetSpacing((0.5, 0.8))
        tags = {
            "0008|0060": "CT",
            "0008|0018": f"1.2.3.{study}.{number}.{index}",
            "0008|0020": f"2020010{study}",
            "0010|0010": "Doe^Jane",
            "0018|1120": f"{np.degrees(np.arctan(tilt)):.3f}",
            "0020|000d": f"1.2.3.{study}",
            "0020|000e": f"1.2.3.{study}.{number}",
            "0020|0011": str(number),
            "0020|0013": str(index + 1),
            "0020|0032": f"-8\\{tilt * depth - 20}\\{depth}",
            "0020|0037": "1\\0\\0\\0\\1\\0",
            "0020|4000": "Jane Doe, born 1970",
        }
        for key, value in tags.items():
            plane.SetMetaData(key, value)
        paths.append(Path(folder, name.format(10 * study + number, 9 - index)))
        writer.SetFileName("slice.dcm")
        writer.Execute(plane)
        Path("slice.dcm").rename(paths[-1])
    return paths


def assert_laid_over(output, files):
    source = SimpleITK.ReadImage([str(file) for file in files], imageIO="GDCMImageIO")
    laid = SimpleITK.Resample(
        SimpleITK.ReadImage(output), source, interpolator=SimpleITK.sitkNearestNeighbor
    )
    assert_array_equal(SimpleITK.GetArrayFromImage(laid), SimpleITK.GetArrayFromImage(source))


@pytest.mark.parametrize("alone", [False, True])
def test_outputs_lie_on_the_series_or_on_the_one_file(alone):
    files = series("scan")
    image = io.read_image(files[2] if alone else "scan")
    assert image.geometry.spacing == pytest.approx((0.5, 0.8, 3)[: 3 - alone])
    io.write_image(output := f"copy{io.label_suffix(image.geometry)}", image)
    assert_laid_over(output, files[2:3] if alone else files)


def test_no_patients_details_reach_a_record_or_an_output(smmseg):
    series("scans/a")
    series("scans/b", 4)
    assert smmseg("segment", "scans", "-k", 2, "--jobs", 1).code == 0
    header = io.read_image("scans/a").geometry.header.block
    written = [header, nib.load("smmseg-out/a_labels.nii.gz").header.binaryblock]
    written += [path.read_bytes() for path in Path("smmseg-out").glob("*.[jch]*")]
    assert len(written) == 6 and not any(b"Doe" in content for content in written)


def test_a_folder_of_several_series_is_a_batch():
    series("mixed", 3)
    seventh = series("mixed", 7, depths=(0, 2, 4))
    series("mixed", 3, study=2)
    io.write_image("mixed/notes.png", VALUES[0].astype("u1"))
    assert not io.is_image("mixed")
    names = [path.name for path in find_images([Path("mixed")], None, []).images]
    assert names[0] == "notes.png" and names[3] == "series_7" and len(set(names)) == 4
    assert all(io.read_image(f"mixed/{name}").values.shape[-1] == 5 for name in names[1:3])
    io.write_image("copy.nii", io.read_image("mixed/series_7"))
    assert_laid_over("copy.nii", seventh)
    with pytest.raises(InputError, match="mixed/series_7"):
        io.read_image("mixed")


def test_no_part_of_a_series_is_dropped_unseen():
    series("scan")
    for file in series("other", depths=(20, 23), name="X{}_{}"):
        rows, columns = (b"\x28\0%c\0\2\0\0\0" % element for element in (0x10, 0x11))
        content = file.read_bytes().replace(rows + b"\x18", rows + b"\x20")
        Path("scan", file.name).write_bytes(content.replace(columns + b"\x20", columns + b"\x18"))
    found = find_images([Path("scan")], None, []).images
    assert {io.read_image(path).geometry.shape for path in found} == {(32, 24, 5), (24, 32, 2)}


def test_a_report_beside_the_slices_is_no_fault():
    content = series("scan")[0].read_bytes().replace(b"5.1.4.1.1.2\0", b"5.1.4.1.1.66")
    Path("scan/IM99_9").write_bytes(content[: content.index(b"\x28\0\x02\0")])
    assert io.read_image("scan").geometry.shape == (32, 24, 5)
    Path("scan/reports").mkdir()
    Path("scan/IM99_9").rename("scan/reports/a.dcm")
    assert io.is_image("scan") and not find_images([Path("scan/reports")], None, []).images


def test_a_truncated_series_among_others_fails_aloud():
    series("mixed", 3)
    file = series("mixed", 4)[0]
    file.write_bytes(file.read_bytes()[:-9])
    _, cut = find_images([Path("mixed")], None, []).images
    with pytest.raises(InputError, match=f"{file.name}: the file is truncated"):
        io.read_image(cut)


def test_unrelated_pictures_keep_their_names():
    files = [series("rays", number, depths=[0])[0] for number in (1, 2)]
    assert list(find_images([Path("rays")], None, []).images) == files


def test_a_stray_file_does_not_hide_a_folder_of_pictures():
    series("photos", depths=[0])
    io.write_image("photos/smmseg-out/overlay.png", VALUES[0].astype("u1"))
    assert io.is_image("photos")
    Path("photos/smmseg-out").rename("photos/june")
    assert not io.is_image("photos") and len(find_images([Path("photos")], None, []).images) == 2


def test_a_missing_slice_is_refused_but_uneven_spacing_is_resampled():
    series("uneven", depths=(0, 4, 8, 10, 12))
    assert io.read_image("uneven").geometry.spacing[2] < 2.5
    series("scan")[1].unlink()
    with pytest.raises(InputError, match="scan: some of its slices are missing"):
        io.read_image("scan")


def test_a_tilted_gantry_is_corrected():
    series("scan", tilt=0.25)
    world = io.read_image("scan").geometry.world[:3, :3]
    assert_allclose(world.T @ world, np.diag(np.diag(world.T @ world)), atol=1e-4)
    assert io.read_image("scan").geometry.shape[1] > 24


@pytest.mark.parametrize("name", ["IM{}_{}", "{}_{}.dcm"])
@pytest.mark.parametrize("which", [0, 2, 4])
def test_a_truncated_slice_is_never_just_left_out(which, name):
    file = series("scan", name=name)[which]
    content = file.read_bytes()
    for size in (0, 140, 300, 600, 900, len(content) - 9):
        file.write_bytes(content[:size])
        with pytest.raises(InputError, match=r"truncated|missing"):
            io.read_image("scan")


def test_a_picture_without_a_position_is_read_upright():
    picture = np.random.default_rng(0).integers(0, 256, (20, 30, 3), "u1")
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(picture, isVector=True), "a.dcm")
    content = Path("a.dcm").read_bytes()
    for tag in (b"\x20\0\x32\0", b"\x20\0\x37\0"):  # Position and orientation become private.
        content = content.replace(tag, b"\x21" + tag[1:])
    Path("a.dcm").write_bytes(content)
    image = io.read_image("a.dcm")
    assert image.colour and io.label_suffix(image.geometry) == ".png"
    assert_array_equal(np.moveaxis(image.values, 0, -1), picture)


def picture(photometric, pixels, *elements, preamble=bytes(128)):
    """Write a file of 8-bit pixels, tag by tag."""

    def element(group, number, kind, value):
        value += bytes(len(value) % 2)
        length = struct.pack("<2xI" if kind in (b"OB", b"OW") else "<H", len(value))
        return struct.pack("<2H", group, number) + kind + length + value

    def short(number, value):
        return 0x28, number, b"US", struct.pack("<H", value)

    syntax = element(2, 0x10, b"UI", b"1.2.840.10008.1.2.1")
    tags = [
        (8, 0x60, b"CS", b"US"),
        short(2, 3 if photometric.startswith(b"YBR") else 1),
        (0x28, 4, b"CS", photometric + b" " * (len(photometric) % 2)),
        *map(short, (0x10, 0x11, 0x100, 0x101, 0x102, 0x103), (*pixels.shape[-2:], 8, 8, 7, 0)),
        *elements,
        (0x7FE0, 0x10, b"OB", pixels.tobytes()),
    ]
    start = preamble + b"DICM" + element(2, 0, b"UL", struct.pack("<I", len(syntax))) + syntax
    Path("a.dcm").write_bytes(start + b"".join(element(*tag) for tag in sorted(tags)))
    return "a.dcm"


@pytest.mark.parametrize("timing", [(0x1063, b"40.0"), (0x1065, b"0\\40\\40\\40")], ids=str)
def test_a_cine_loop_is_a_time_series(smmseg, timing):
    pixels = np.random.default_rng(0).integers(0, 256, (4, 20, 30), "u1")
    frames = 0x28, 8, b"IS", b"4 "
    assert io.read_image(picture(b"MONOCHROME2", pixels, frames)).geometry.shape == (30, 20, 4)
    loop = io.read_frames(
        picture(b"MONOCHROME2", pixels, frames, (0x18, timing[0], b"DS", timing[1]))
    )
    assert_array_equal([frame.values[0] for frame in loop.images], pixels)
    assert loop.source.metadata.interval == pytest.approx(0.04)
    smmseg("segment", "a.dcm", "-k", 2)
    assert io.open_image("smmseg-out/a_labels.tif").layout.frames == 4


def test_a_single_picture_is_read_as_it_is_shown():
    pixels = np.arange(600).reshape(20, 30).astype("u1")
    as_tiff = b"II*\0".ljust(128, b"\0")
    assert_array_equal(
        io.read_image(picture(b"MONOCHROME2", pixels, preamble=as_tiff)).values[0], pixels
    )
    assert_array_equal(io.read_image(picture(b"MONOCHROME1", pixels)).values[0], ~pixels)
    colours = np.random.default_rng(0).integers(0, 2**16, (3, 256)).astype("<u2")
    tables = [(0x28, 0x1201 + band, b"OW", colours[band].tobytes()) for band in range(3)]
    path = picture(b"PALETTE COLOR", pixels, *tables)
    assert_array_equal(io.read_image(path).values, colours[:, pixels] >> 8)
    assert_array_equal(io.read_labels(path).values[0], pixels)
    for photometric in (b"PALETTE COLOR", b"YBR_FULL_422", b"RGB"):
        with pytest.raises(InputError, match="not supported"):
            io.read_image(picture(photometric, pixels))


def test_the_vendors_series_are_their_conversions(data):
    twins = sorted(data("formats/dicom").glob("*.nii"))
    assert len(twins) == 3
    for twin in twins:
        image, expected = io.read_image(twin.with_suffix("")), io.read_image(twin)
        assert_array_equal(io.conform(image, expected.geometry).values, expected.values)
