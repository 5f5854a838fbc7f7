"""Registration that starts from the georeferencing. rasterio is the judge of what is written."""

from pathlib import Path

import nibabel
import numpy as np
import pytest
import rasterio
import rasterio.warp
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.transform import rowcol
from scipy import ndimage

from smmseg.errors import InputError
from smmseg.io import read_image
from smmseg.io.reprojection import by_map, onto_map
from smmseg.transforms import Transform
from smmseg.workflows.register.outputs.images import _repositioned

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # Within rasterio.

OUT = Path("smmseg-out")


def band(path):
    with rasterio.open(path) as file:
        return file.read(1, masked=True)


def halved(values):
    return values.reshape(len(values) // 2, 2, -1, 2).mean(axis=(1, 3))


@pytest.fixture
def degrees(smmseg, land, on_map):
    """Write a.tif, 320 km wide, and b.tif in degrees, which states a place 3 km too far east."""
    on_map("a.tif", land.view(), pixel=1000)
    on_map("metres.tif", land.view(), east=3000, pixel=1000)
    with rasterio.open("metres.tif") as file:
        values, place = rasterio.warp.reproject(
            rasterio.band(file, 1), dst_crs="EPSG:4326", dst_nodata=np.nan, resampling=2
        )
    on_map("b.tif", values[0], crs="EPSG:4326", transform=place, nodata=np.nan)


def test_tiles_that_are_apart_are_flagged_and_can_be_searched(smmseg, land, on_map, stored):
    on_map("a.tif", land.view()[:100, :120])
    on_map("b.tif", land.view()[4:104, 6:126], east=3200)
    run = smmseg("register", "a.tif", "b.tif")
    assert (run.code, "2.0 km from the reference" in run.err, "--ignore-map" in run.err) == (
        1,
        1,
        1,
    )
    assert band(OUT / "b_registered.tif").count() == 0
    assert smmseg("register", "a.tif", "b.tif", "--ignore-map").code == 0
    assert_allclose(np.array(stored()["images"][1]["matrix"])[:2, 2], [-6, -4], atol=0.1)


def test_a_mosaic_is_joined_through_its_strips(smmseg, land, on_map, stored):
    """The last of three tiles does not meet the first. A fourth is far away."""
    for number, (start, error) in enumerate([(0, 0), (90, 20), (180, -10)]):
        on_map(f"{number}.tif", land.view()[:, start : start + 140], east=10 * start + error)
    on_map("3.tif", land.view()[:, :140], north=9000)
    run = smmseg("register", *(f"{number}.tif" for number in range(4)), "--transforms-only")
    entries = stored()["images"]
    assert [entry["ok"] for entry in entries] == [True, True, True, False]
    assert_allclose([entry["matrix"][0][2] for entry in entries[:3]], [0, -90, -180], atol=0.2)
    assert_allclose(entries[1]["map_shift"]["metres"], [-20, 0], atol=1)
    assert_allclose(entries[1]["map_shift"]["pixels"], [-2, 0], atol=0.1)
    assert "east (m)" in run.out


def test_a_small_coarse_chip_is_found_in_a_scene(smmseg, land, on_map, stored):
    on_map("a.tif", np.pad(land.view(), 400, "reflect"), east=-4000, north=4000)
    on_map("b.tif", halved(land.view()[40:200, 60:240]), east=600, north=-430, pixel=20)
    assert smmseg("register", "a.tif", "b.tif", "--transforms-only").code == 0
    assert_allclose(stored()["images"][1]["map_shift"]["metres"], [0, 30], atol=1.5)


def test_another_system_is_reprojected_whole_also_by_apply(smmseg, degrees, stored, land):
    assert smmseg("register", "a.tif", "b.tif", "--crop").code == 0
    entry, box = stored()["images"][1], tuple(slice(*span) for span in stored()["crop"])
    assert stored()["format"] == 2
    assert_allclose(entry["map_shift"]["metres"], [-3000, 0], atol=100)
    moved = band(OUT / "b_registered.tif")
    assert np.abs(moved - land.view()[box]).mean() < 1
    smmseg("apply", OUT / "transforms.json", "b.tif", "-o", "again.tif")
    assert_allclose(band("again.tif").filled(0), moved.filled(0), atol=1e-3)
    smmseg(
        "apply", OUT / "transforms.json", "a.tif", "--as", "b.tif", "--inverse", "-o", "back.tif"
    )
    assert np.abs(band("back.tif") - band("b.tif")).mean() < 1


def test_a_reprojection_is_gdals_for_few_points_and_for_many(degrees):
    transform = by_map(read_image("a.tif").geometry, read_image("b.tif").geometry)
    points = np.random.default_rng(0).uniform(0, 240, (20_000, 2))
    with rasterio.open("a.tif") as ours, rasterio.open("b.tif") as theirs:
        ground = rasterio.warp.transform(ours.crs, theirs.crs, *ours.xy(*points.T[::-1]))
        expected = np.transpose(rowcol(theirs.transform, *ground, op=float)[::-1]) - 0.5
    assert_allclose(transform(points), expected, atol=0.005)
    assert_allclose(transform.inverse()(expected[:9]), points[:9], atol=1e-6)
    straight = points @ transform.matrix[:2, :2].T + transform.matrix[:2, 2]
    assert 1 < np.abs(straight - expected).max() < 8


def test_only_the_position_is_corrected(smmseg, land, on_map):
    on_map("a.tif", land.view())
    on_map("b.tif", values := land.view()[20:, 100:].astype("u2"), east=1025, north=-210, nodata=7)
    tifffile.imwrite("plain.tif", land.view()[8:, 5:])
    smmseg("register", "a.tif", "b.tif", "plain.tif", "--position-only", "--model", "translation")
    with rasterio.open(OUT / "b_registered.tif") as file:
        assert_array_equal(file.read(1), values)
        assert file.nodata == 7
        assert_allclose(file.transform[:6], [10, 0, 301_000, 0, -10, 5_999_800], atol=0.5)
    with rasterio.open(OUT / "plain_registered.tif") as file:
        assert (file.crs, file.shape) == ("EPSG:32633", (232, 315))
        assert_allclose(file.transform[:6], [10, 0, 300_050, 0, -10, 5_999_920], atol=0.5)


def test_rounding_does_not_turn_a_raster(smmseg, on_map):
    on_map("a.tif", np.ones((9, 9), "u1"))
    grid = read_image("a.tif").geometry
    moved = _repositioned(grid, grid, Transform([[1, 1e-20, 2], [-1e-20, 1, 0], [0, 0, 1]]))
    assert np.count_nonzero(moved.placement.matrix[:2, :2]) == 2


def test_a_repositioned_class_map_keeps_its_numbers_and_colours(smmseg, land, on_map):
    on_map("a.tif", land.view())
    on_map("b.tif", classes := (land.view() // 20).astype("u1"), east=30)
    with rasterio.open("b.tif", "r+") as file:
        file.write_colormap(1, {n: (20 * n, 9 * n, 0, 255) for n in range(12)})
    smmseg("register", "a.tif", "b.tif", "--position-only")
    with rasterio.open(OUT / "b_registered.tif") as file:
        assert_array_equal(file.read(1), classes)
        assert file.colormap(1)[5] == (100, 45, 0, 255)


def test_a_scan_gets_a_new_header_and_keeps_its_voxels(smmseg, scans, trio):
    smmseg("register", "t1.nii.gz", "t2.nii.gz", "--position-only")
    before, after = nibabel.load("t2.nii.gz"), nibabel.load(OUT / "t2_registered.nii.gz")
    assert_array_equal(after.dataobj, before.dataobj)
    assert_allclose(scans @ after.affine, before.affine, atol=0.1)
    assert smmseg("register", *trio, "--position-only").refused("georeferenced, or a scan")


def test_a_position_is_corrected_in_its_own_system(smmseg, degrees):
    smmseg("register", "a.tif", "b.tif", "--position-only")
    with rasterio.open(OUT / "b_registered.tif") as after, rasterio.open("b.tif") as before:
        assert_array_equal(after.read(), before.read())
        middles = np.transpose(
            [file.xy(file.height / 2, file.width / 2) for file in (before, after)]
        )
        east, north = np.diff(rasterio.warp.transform(after.crs, "EPSG:32633", *middles)).ravel()
    assert_allclose([east, north], [-3000, 0], atol=150)


def test_a_band_of_another_resolution_follows_a_registered_one(smmseg, land, on_map):
    on_map("a.tif", land.view())
    on_map("b.tif", land.view(), east=40)
    on_map("coarse.tif", halved(land.view()), east=40, pixel=20)
    on_map("far.tif", land.view(), east=9000)
    smmseg("register", "a.tif", "b.tif", "--transforms-only")
    smmseg("apply", OUT / "transforms.json", "coarse.tif", "--as", "b.tif", "-o", "moved.tif")
    expected = ndimage.zoom(band("coarse.tif"), 2, order=1, mode="nearest", grid_mode=True)
    assert_allclose(band("moved.tif"), expected, atol=0.5)
    assert smmseg("apply", OUT / "transforms.json", "far.tif", "--as", "b.tif").refused("elsewhere")


def test_a_finer_band_is_averaged_onto_a_grid(smmseg, on_map):
    fine = np.random.default_rng(0).integers(0, 999, (30, 36)).astype("u2")
    on_map("fine.tif", fine)
    on_map("coarse.tif", np.ones((10, 14), "u1"), pixel=30)
    on_map("far.tif", fine, east=5000)
    grid = read_image("coarse.tif").geometry
    moved = onto_map(read_image("fine.tif"), grid)
    assert_allclose(moved.values[0, :, :12], fine.reshape(10, 3, 12, 3).mean((1, 3)), rtol=1e-5)
    assert moved.valid.sum() == 120
    with pytest.raises(InputError, match="far lies elsewhere"):
        onto_map(read_image("far.tif"), grid, "far")


@pytest.mark.parametrize(("kind", "first"), [("bands", "gray"), ("rgb", "red")])
def test_band_files_come_out_as_one(smmseg, trio, on_map, kind, first):
    for name in trio:
        on_map(name, tifffile.imread(name).astype("u1"))
    assert smmseg("register", *trio, "--merge", kind, "-o", "one.tif").code == 0
    with rasterio.open("one.tif") as file:
        assert (file.descriptions, file.crs) == (("a", "b", "c"), "EPSG:32633")
        assert file.colorinterp[0].name == first
        assert np.abs(file.read(masked=True).astype(int) - band("a.tif")).mean() < 1
    assert smmseg("register", "a.tif", "b.tif", "--merge", "rgb").refused("three bands")
