import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smmseg.geometry import Geometry
from smmseg.image import Image
from smmseg.io.records.transforms import Entry
from smmseg.report.alignment import CAPTION, Pair, before_and_after, shown
from smmseg.transforms import Transform, resample
from smmseg.workflows.register.outputs.overlap import common_box


def listing(matrices, flagged=()):
    return [
        Entry(path=f"{i}.tif", matrix=matrix.tolist(), ok=i not in flagged, reference=i == 0)
        for i, matrix in enumerate(matrices)
    ]


def sheet(images, motions):
    unmoved = Transform.identity(len(motions[0]) - 1)
    parts = zip(listing(motions), images, motions, strict=True)
    first, *pairs = (Pair(entry, image, unmoved, Transform(m)) for entry, image, m in parts)
    return before_and_after(first, pairs, len(pairs))


@pytest.mark.parametrize("name", ["plane", "stack", "head"])
def test_edges_are_coloured_before_and_white_after(request, name):
    scene = request.getfixturevalue(name)
    motions = scene.motion(0), scene.motion(2, *[2, -1, 1][: len(scene.shape)])
    world = scene.to_point if name == "head" else None
    images = [Image.from_array(scene.view(motion), world=world) for motion in motions]
    red, green, _ = sheet(images, motions).values[:, 2 * CAPTION :].astype(int)
    before, after = (np.median(half) for half in np.array_split(np.abs(red - green), 2, axis=1))
    assert after < before / 2


def test_a_long_series_shows_its_failures_and_a_spread_of_the_rest():
    found = listing([np.eye(3)] * 200, flagged={17, 18})
    assert shown(found, 0, 5, flagged_first=True) == [1, 17, 18, 101, 199]
    assert not {17, 18} & set(shown(found, 0, 100, flagged_first=False))


@given(st.floats(-40, 40), st.floats(-30, 30), st.floats(-30, 30))
def test_the_common_box_is_covered_and_takes_much_of_the_overlap(plane, degrees, right, down):
    image = Image.from_array(np.ones(plane.shape))
    transform = Transform(plane.motion(degrees, right, down))
    covered = resample(image, transform, image.geometry).valid
    box = common_box(image.geometry, [(image.geometry, transform)])
    inside = covered[tuple(slice(*span) for span in box)]
    assert inside.all()
    assert inside.size > 0.4 * covered.sum()


def test_images_that_do_not_meet_have_no_common_box(plane):
    grid = Geometry(plane.shape, (1, 1))
    assert common_box(grid, [(grid, Transform(plane.motion(0, 200, 0)))]) is None


def test_a_pair_gets_larger_panels_than_a_series(plane):
    sheets = [sheet([Image.from_array(plane.view())] * n, [np.eye(3)] * n) for n in (2, 5)]
    pair, series = (sheet.geometry.shape for sheet in sheets)
    assert pair[0] > series[0]  # One row against two.
