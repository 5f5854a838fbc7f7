import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import nibabel as nib
import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal

from smmseg import io
from smmseg.errors import InputError, OutputError
from smmseg.geometry import Geometry
from smmseg.workflows.paths.destination import Destination
from smmseg.workflows.paths.finding import find_images

SIZES = {"t": 2, "c": 3, "z": 4, "y": 32, "x": 48}
SCALES = {"t": 5.0, "c": 1.0, "z": 2.0, "y": 0.5, "x": 0.25}
TYPES = {"t": {"type": "time", "unit": "second"}, "c": {"type": "channel"}}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(axes="yx", version=2, name="a.zarr", values=None, **options):
    """Write an image of two levels, with its first pixel at 7 µm on every axis."""
    if values is None:
        values = np.random.default_rng(0).integers(1, 999, [SIZES[axis] for axis in axes], "u2")
    group, datasets = zarr.create_group(name, zarr_format=version), []
    for level in range(2):
        steps = [2**level if axis in "yx" else 1 for axis in axes]
        data = values[tuple(slice(None, None, step) for step in steps)]
        group.create_array(f"s{level}", data=data, chunks=(16,) * len(axes), **options)
        scale = [SCALES[axis] * step for axis, step in zip(axes, steps, strict=True)]
        shift = {"type": "translation", "translation": [7.0 * (axis != "c") for axis in axes]}
        datasets.append(
            {
                "path": f"s{level}",
                "coordinateTransformations": [{"type": "scale", "scale": scale}, shift],
            }
        )
    space = {"type": "space", "unit": "micrometer"}
    ome = {
        "multiscales": [
            {"axes": [{"name": a} | TYPES.get(a, space) for a in axes], "datasets": datasets}
        ],
        "omero": {"channels": [{"label": name, "color": "00FF00"} for name in "abc"]},
    }
    group.attrs.update(ome if version == 2 else {"ome": ome | {"version": "0.5"}})
    return values


def described(name):
    group = zarr.open_group(name, mode="r")
    ome = group.attrs.get("ome", group.attrs)
    (multiscale,) = ome["multiscales"]
    first = multiscale["datasets"][0]
    return group[first["path"]], multiscale["axes"], first["coordinateTransformations"], ome


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("axes", ["yx", "zyx", "cyx", "tczyx", "xyz"])
def test_an_output_has_the_axes_and_position_of_its_source(axes, version):
    values = save(axes, version)
    series = io.read_frames("a.zarr")
    grid = series.source.geometry
    assert grid.shape == tuple(SIZES[axis] for axis in "zyx" if axis in axes)
    assert (grid.spacing[-2:], grid.unit) == ((0.5e-3, 0.25e-3), "mm")
    assert msgspec.json.decode(msgspec.json.encode(grid.header), type=io.Header) == grid.header
    io.write_frames(output := f"b{io.float_suffix(grid)}", series.images, series)
    array, *place, ome = described(output)
    assert_array_equal(array[:], values, strict=True)
    assert place == list(described("a.zarr")[1:3]) and array.metadata.zarr_format == version
    assert "c" not in axes or [each["label"] for each in ome["omero"]["channels"]] == [*"abc"]


def test_labels_of_a_crop_stay_in_place_in_zarr_and_in_nifti():
    save("czyx")
    grid = io.read_image("a.zarr").cropped(np.s_[1:, 4:, :]).geometry
    for name in ("b.zarr", "b.nii"):
        io.write_labels(name, np.ones(grid.shape, int), grid)
        assert io.conform(io.read_labels(name), grid).geometry is grid
    array, _, (_, shift), ome = described("b.zarr")
    assert (array.shape, shift["translation"]) == ((3, 28, 48), [9, 9, 7]) and "image-label" in ome
    assert_allclose(nib.load("b.nii").affine @ (0, 0, 4, 1), (8e-3, 9e-3, 9e-3, 1), 1e-6)


def test_a_bare_array_and_the_one_image_of_a_converted_file():
    values = save(name="converted.zarr/0")
    zarr.create_group("converted.zarr", zarr_format=2)
    for name in ("converted.zarr", "converted.zarr/0/s0"):
        assert_array_equal(io.read_image(name).values[0], values)
    save(name="converted.zarr/1")
    with pytest.raises(InputError, match=r"several images.*converted\.zarr/0"):
        io.read_image("converted.zarr")
    zarr.create_array("b.zarr", shape=(2, 3, 4, 5), dtype="u1")
    with pytest.raises(InputError, match="which axes"):
        io.read_image("b.zarr")


def test_a_lost_chunk_is_refused_but_an_empty_one_is_not():
    values = np.ones((32, 48), "u1")
    values[:16, :16] = 0
    save(values=values)
    assert not Path("a.zarr/s0/0.0").exists()
    assert_array_equal(io.read_image("a.zarr").values[0], values)
    Path("a.zarr/s0/1.2").unlink()
    with pytest.raises(InputError, match=r"chunk s0/1\.2 is missing"):
        io.read_image("a.zarr")
    shutil.rmtree("a.zarr/s0")
    with pytest.raises(InputError, match="array s0 is missing"):
        io.read_image("a.zarr")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"version": 3},
        {"version": 3, "compressors": zarr.codecs.BloscCodec()},
        {"version": 3, "shards": (32, 48)},
    ],
)
def test_a_truncated_chunk_is_refused(options):
    save(**options)
    chunk = max(file for file in Path("a.zarr/s0").rglob("[0-9]*") if file.is_file())
    chunk.write_bytes(chunk.read_bytes()[:99])
    with pytest.raises(InputError, match="truncated"):
        io.read_image("a.zarr")


def test_blocks_written_at_once_get_a_pyramid():
    values = np.add.outer(np.arange(1300), np.arange(2100)).astype("u2")[None]
    with (
        io.create_image("a.zarr", io.Layout(Geometry((1300, 2100), (1, 1)), 1, "u2")) as sink,
        ThreadPoolExecutor(3) as pool,
    ):
        list(pool.map(lambda box: sink.write(box, values[:, *box]), sink.boxes(2**19)))
    group = zarr.open_group("a.zarr", mode="r")
    for level in range(3):
        assert_array_equal(group[str(level)][:], values[0, :: 2**level, :: 2**level])


def test_only_our_own_store_is_replaced_and_never_one_that_holds_an_input():
    values = save()
    with pytest.raises(OutputError, match="nor a Zarr store that smmseg wrote"):
        io.write_image("a.zarr", values)
    for offset in (0, 1):
        io.write_image("b.zarr", values + offset)
    assert_array_equal(io.read_image("b.zarr").values[0], values + 1)
    assert sorted(path.name for path in Path().iterdir()) == ["a.zarr", "b.zarr"]
    with pytest.raises(OutputError, match="is an input"):
        Destination([Path("b.zarr")], io.source_files("b.zarr/0")).check()


def test_stores_in_a_folder_are_a_batch_that_can_be_run_again(smmseg):
    for name in "ab":
        save(name=f"wells/{name}.ome.zarr")
    assert len(find_images([Path("wells")], None, []).images) == 2
    for _ in range(2):
        assert smmseg("segment", "wells", "-k", 2, "--jobs", 1).code in (0, 1)
    assert io.read_labels("smmseg-out/b.ome_labels.zarr").values.max() == 2
