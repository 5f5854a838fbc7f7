import os
import stat
import subprocess
import sys
from dataclasses import replace

import nibabel
import numpy as np
import PIL.Image
import pytest
import tifffile

from smmseg.errors import OutputError
from smmseg.geometry import Geometry
from smmseg.image import Image
from smmseg.io import (
    check_format,
    is_image_name,
    label_colours,
    read_frames,
    read_image,
    read_labels,
    stem,
    write_frames,
    write_image,
    write_labels,
)
from smmseg.io.atomic import atomic, check_writable, write_text

PLANE, VOLUME = Geometry((6, 9), (1, 1)), Geometry((4, 6, 3), (2, 1, 0.5), "mm")


def image_of(geometry, channels, dtype, low=1):
    values = np.arange(channels * np.prod(geometry.shape)) % 101 + low
    return Image(
        values.reshape(channels, *geometry.shape).astype(dtype), geometry, None, channels == 3
    )


@pytest.mark.parametrize("suffix", [".tif", ".nii", ".nii.gz"])
@pytest.mark.parametrize("geometry", [PLANE, VOLUME])
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "f4", "f8"])
def test_any_image_round_trips_in_identical_bytes(tmp_path, suffix, geometry, channels, dtype):
    image = image_of(geometry, channels, dtype)
    for name in "ab":
        write_image(path := tmp_path / f"{name}{suffix}", image)
    read = read_image(path)
    assert read.values.dtype == dtype and np.array_equal(read.values, image.values)
    assert read.geometry.spacing == pytest.approx(geometry.spacing)
    assert path.read_bytes() == (tmp_path / f"a{suffix}").read_bytes()


@pytest.mark.parametrize("suffix", [".png", ".pnm"])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_pictures_round_trip(tmp_path, suffix, channels, dtype):
    write_image(path := tmp_path / f"a{suffix}", image := image_of(PLANE, channels, dtype))
    assert read_image(path).values.dtype == dtype
    assert np.array_equal(read_image(path).values, image.values)


def test_jpeg_is_close(tmp_path):
    write_image(path := tmp_path / "a.jpg", image := image_of(PLANE, 1, "u1"))
    assert np.allclose(read_image(path).values, image.values, atol=3)


@pytest.mark.parametrize("low", [0, 1], ids=["black is data", "black is free"])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("suffix", "dtype"),
    [
        (".png", "u1"),
        (".png", "u2"),
        (".tif", "u1"),
        (".tif", "i2"),
        (".tif", "f4"),
        (".nii", "f4"),
    ],
)
def test_invalid_pixels_stay_invalid(tmp_path, suffix, dtype, channels, low):
    image = image_of(PLANE, channels, dtype, low).masked(np.arange(54).reshape(6, 9) % 7 < 5)
    write_image(path := tmp_path / f"a{suffix}", image)
    read = read_image(path)
    assert np.array_equal(read.valid, image.valid)
    assert np.array_equal(read.values[:, read.valid], image.values[:, image.valid])


@pytest.mark.parametrize("suffix", [".png", ".pgm", ".tif", ".nii.gz"])
@pytest.mark.parametrize("largest", [1, 3, 255, 256, 65535])
def test_labels_are_exact(tmp_path, suffix, largest):
    labels = np.linspace(0, largest, 54).astype(int).reshape(6, 9)
    write_labels(path := tmp_path / f"a{suffix}", labels, PLANE)
    assert np.array_equal(read_labels(path).values, [labels])


def test_png_labels_are_palette_indices(tmp_path):
    write_labels(path := tmp_path / "a.png", labels := np.arange(54).reshape(6, 9), PLANE)
    with PIL.Image.open(path) as picture:
        assert np.array_equal(picture, labels)
        assert np.array_equal(picture.convert("RGB"), label_colours(53)[labels])
    assert len(np.unique(label_colours(255), axis=0)) == 256


@pytest.mark.parametrize(
    ("name", "subject", "cause"),
    [
        ("a.jpg", PLANE, "would change the labels"),
        ("a.png", VOLUME, "cannot hold a volume"),
        ("a.png", image_of(PLANE, 1, "f4"), "cannot hold float32"),
        ("a.png", image_of(PLANE, 4, "u1"), "cannot hold 4 channels"),
        ("a.txt", PLANE, "must end in"),
    ],
)
def test_a_format_that_would_lose_something_is_refused(name, subject, cause):
    with pytest.raises(OutputError, match=cause):
        check_format(name, subject, labels=True)


def test_names():
    assert [stem(n) for n in ("d/a.b.NII.GZ", "Scan é.v2.PNG")] == ["a.b", "Scan é.v2"]
    assert [is_image_name(n) for n in ("a.TIF", "Thumbs.db", "a.tar.gz")] == [True, False, False]


def test_an_interrupt_keeps_the_old_file(tmp_path):
    write_text(path := tmp_path / "new" / "a.txt", "old")
    with pytest.raises(KeyboardInterrupt), atomic(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(path.parent.iterdir()) == [path]


def test_a_kill_leaves_nothing_that_looks_like_a_result(tmp_path):
    script = "from smmseg.io.atomic import *\nwith atomic('a.png'): os._exit(9)"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 9
    assert [(path.name[0], is_image_name(path)) for path in tmp_path.iterdir()] == [(".", False)]


@pytest.mark.parametrize("suffix", [".png", ".pgm", ".tif", ".nii", ".nii.gz", ".zarr"])
def test_a_full_disk_leaves_no_file(tmp_path, suffix):
    resource = pytest.importorskip("resource")
    noise = Image.from_array(np.random.default_rng(0).integers(0, 256, (300, 300), "u1"))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OutputError, match="cannot be written"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
        try:
            write_image(tmp_path / f"a{suffix}", noise)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_permissions_follow_the_umask(tmp_path):
    previous = os.umask(0o027)
    write_text(path := tmp_path / "a.txt", "")
    os.umask(previous)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_a_destination_is_checked_without_making_it(tmp_path):
    check_writable(tmp_path / "a" / "b")
    assert not list(tmp_path.iterdir())
    (tmp_path / "a").touch()
    with pytest.raises(OutputError, match="not a folder"):
        check_writable(tmp_path / "a" / "b")


@pytest.mark.parametrize("suffix", [".tif", ".nii", ".zarr"])
@pytest.mark.parametrize("source", ["imagej", "ome", "nifti"])
def test_a_series_keeps_its_timing_on_another_grid(tmp_path, source, suffix):
    values, path = np.ones((5, 2, 6, 9), "u1"), tmp_path / "series"
    if source == "nifti":
        scan = nibabel.Nifti1Image(values.transpose(2, 3, 0, 1)[:, :, None], np.eye(4))
        scan.header.set_zooms((1, 1, 1, 250, 1))
        scan.header.set_xyzt_units("mm", "msec")
        path.write_bytes(scan.to_bytes())
    else:
        timing = {"finterval": 250, "tunit": "ms", "TimeIncrement": 250, "TimeIncrementUnit": "ms"}
        tifffile.imwrite(path, values, metadata={"axes": "TCYX"} | timing, **{source: True})
    write_image(output := tmp_path / f"still{suffix}", image_of(PLANE, 1, "u1"))
    series, grid = read_frames(path), read_image(output).geometry
    write_frames(output, [replace(frame, geometry=grid) for frame in series.images], series)
    assert read_frames(output).source.metadata.interval == 0.25
    if suffix == ".nii":
        header = nibabel.load(output).header
        assert (header.get_zooms()[3], header.get_xyzt_units()[1]) == (0.25, "sec")
