import gzip
import subprocess
import sys

import nibabel as nib
import numpy as np
import PIL.Image
import pytest
import tifffile

from smmseg.errors import InputError, LimitError, SmmsegError
from smmseg.image import Image
from smmseg.io import is_image_name, read_image, write_image

NOISE = np.random.default_rng(0).integers(0, 256, (5, 20, 30), "u1")


def run(script, path):
    prelude = "import sys\nfrom smmseg.io import *\npath = sys.argv[1]\n"
    return subprocess.run(
        [sys.executable, "-c", prelude + script, path], capture_output=True, text=True
    )


def header_only(path, shape):
    header = nib.Nifti1Header()
    header.set_data_shape(shape)
    path.write_bytes(header.binaryblock + bytes(4))
    return path


def assert_every_cut_is_refused(path):
    whole, content = read_image(path).values, path.read_bytes()
    for size in range(8, len(content), 23):
        path.write_bytes(content[:size])
        try:
            values = read_image(path).values
        except InputError as error:
            assert str(error).startswith(f"{path}: ") and "truncated" in str(error), size
        else:  # Only padding was cut.
            assert np.array_equal(values, whole), size


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".pgm", ".tif", ".nii", ".nii.gz"])
def test_truncated_files(tmp_path, suffix, capfd, caplog):
    write_image(path := tmp_path / f"a{suffix}", Image.from_array(NOISE[0]))
    assert_every_cut_is_refused(path)
    assert capfd.readouterr() == ("", "") and not caplog.records


@pytest.mark.parametrize(
    "options", [{}, {"compression": "lzw", "metadata": None}, {"imagej": True}, {"ome": True}]
)
def test_a_truncated_stack_never_just_loses_slices(tmp_path, options):
    tifffile.imwrite(path := tmp_path / "a.tif", NOISE, **{"metadata": {"axes": "ZYX"}} | options)
    assert_every_cut_is_refused(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<html>404</html>", "not an image"),
        (gzip.compress(bytes(999), mtime=0), "not an image"),
    ],
)
def test_other_content(tmp_path, content, cause):
    (path := tmp_path / "a.png").write_bytes(content)
    with pytest.raises(InputError, match=rf"a\.png: .*{cause}"):
        read_image(path)


def test_missing_files_and_folders(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_image(tmp_path / "a.hdr")
    with pytest.raises(InputError, match="directory"):
        read_image(tmp_path)


def test_a_wrong_gzip_checksum(tmp_path):
    write_image(path := tmp_path / "a.nii.gz", Image.from_array(NOISE))
    content = path.read_bytes()
    path.write_bytes(content[:-8] + bytes(4) + content[-4:])
    with pytest.raises(InputError, match="damaged"):
        read_image(path)


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "no valid pixels"), (1j, "not real")])
def test_pixels_without_a_value(tmp_path, value, cause):
    tifffile.imwrite(path := tmp_path / "a.tif", np.full((5, 6), value))
    with pytest.raises(InputError, match=cause):
        read_image(path)


@pytest.mark.parametrize(("shape", "noun"), [((2000,) * 3, "pixels"), ((9, 9, 9, 600), "channels")])
def test_limits_come_from_the_header(tmp_path, shape, noun):
    with pytest.raises(LimitError, match=f"{noun}.* past the limit"):
        read_image(header_only(tmp_path / "a.nii", shape))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_job_too_large_for_ulimit_is_refused_from_the_header(tmp_path):
    script = """
import psutil, resource
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**28,) * 2)
read_image(path, bytes_per_pixel=400)"""
    done = run(script, header_only(tmp_path / "a.nii", (100, 100, 100)))
    assert "LimitError" in done.stderr and "need about 404 MB" in done.stderr


@pytest.mark.parametrize(
    ("suffix", "library"), [(".tif", "tifffile"), (".png", "PIL"), (".pgm", "netpbmfile")]
)
def test_a_file_imports_only_its_own_library(tmp_path, suffix, library):
    write_image(path := tmp_path / f"a{suffix}", Image.from_array(NOISE[0]))
    loaded = set(
        run("write_image(path, read_image(path)); print(*sys.modules)", path).stdout.split()
    )
    heavy = {"PIL", "imagecodecs._shared", "netpbmfile", "nibabel", "psutil", "scipy", "tifffile"}
    heavy |= {"rasterio", "zarr"}
    assert loaded & heavy == {library}


def test_the_formats_own_test_files(data):
    libtiff, refused = data("formats/libtiff"), {}
    for path in filter(is_image_name, data("formats").rglob("*")):
        try:
            read_image(path)
        except SmmsegError as error:
            refused[path.name] = str(error)
    assert all("old-style JPEG" in cause or "is missing" in cause for cause in refused.values())
    for name, suffix in (
        ("miniswhite-1c-1b", "pbm"),
        ("minisblack-1c-8b", "pgm"),
        ("rgb-3c-16b", "ppm"),
    ):
        tiff, netpbm = (read_image(libtiff / f"{name}.{s}") for s in ("tiff", suffix))
        assert np.array_equal(tiff.values, netpbm.values)
    with PIL.Image.open(fax := libtiff / "testfax4.tiff") as picture:
        assert np.array_equal(read_image(fax).values[0], picture)
