from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from skimage.measure import label

from smmseg.image import Image
from smmseg.metrics.regions import evaluate
from smmseg.segmentation import segment
from smmseg.segmentation.regions.graph import pieces
from smmseg.segmentation.regions.merging import merge_regions
from smmseg.settings import SegmentSettings

class_maps = arrays(
    np.uint8,
    array_shapes(min_dims=2, max_dims=3, max_side=9),
    elements=st.integers(0, 3),
    fill=st.nothing(),
)


def count_pieces(labels):
    return label(labels, connectivity=1).max()


def refines(fine, coarse):
    """Whether each label of `fine` lies within one label of `coarse`."""
    return len(set(zip(fine.flat, coarse.flat, strict=True))) == len(np.unique(fine))


def scene(zoom=1):
    """A speckled disc and a plain bar on stripes: its classes, its picture and its objects."""
    rng = np.random.default_rng(0)
    y, x = np.indices((320, 480))
    objects = np.where(np.hypot(y - 160, x - 150) < 90, 2, np.where(x > 380, 3, 1))
    speckle = rng.integers(0, 2, (80, 120))[y // 4, x // 4]
    classes = np.choose(objects - 1, [1 + y // 4 % 2, 3 + speckle, 5]).astype(np.uint8)
    grey = 20.0 * classes + rng.normal(0, 2, classes.shape)
    classes, grey, objects = (a.repeat(zoom, 0).repeat(zoom, 1) for a in (classes, grey, objects))
    return classes, Image.from_array(grey), objects


@given(class_maps)
def test_pieces_agree_with_scikit_image(classes):
    expected = label(classes, background=-1, connectivity=1)
    assert refines(pieces(classes), expected)
    assert pieces(classes).max() + 1 == expected.max()


@given(class_maps.filter(np.any), st.integers(1, 12), st.integers(1, 4))
def test_regions_are_connected_unions_of_pieces(classes, wanted, channels):
    noise = np.random.default_rng(0).normal(size=(channels, *classes.shape))
    image = Image.from_array(
        np.where(classes, classes + noise, np.nan), channel_axis=0, colour=channels == 3
    )
    regions = merge_regions(classes, image, wanted)

    expected = np.clip(wanted, count_pieces(classes > 0), count_pieces(classes))
    sizes = np.bincount(regions.ravel())[1:]
    assert len(sizes) == count_pieces(regions) == expected
    assert sizes.tolist() == sorted(sizes, reverse=True)
    assert refines(pieces(classes), regions)
    np.testing.assert_array_equal(regions == 0, classes == 0)


@pytest.mark.parametrize(("regions", "zoom"), [(3, 1), ("auto", 1), ("auto", 3)])
def test_a_texture_of_several_classes_becomes_one_region(regions, zoom):
    classes, image, objects = scene(zoom)
    merged = merge_regions(classes, image, regions)
    assert merged.max() == 3
    assert evaluate(merged, objects).pri > 0.98


def test_regions_ignore_gain_offset_and_what_is_masked():
    classes, image, _ = scene()
    classes[100:140, 200:400] = 0
    changed = replace(image, values=np.where(classes, image.values / 1024 + 7, 1e30))
    np.testing.assert_array_equal(
        merge_regions(classes, changed, 6), merge_regions(classes, image, 6)
    )


def test_a_flat_picture_and_more_labels_than_a_byte_holds():
    classes = (1 + np.indices((40, 40)).sum(axis=0) % 2).astype(np.uint8)
    regions = merge_regions(classes, Image.from_array(np.ones((40, 40))), 300)
    assert regions.max() == count_pieces(regions) == 300


def test_segment_keeps_the_class_map_beside_the_regions():
    _, image, objects = scene()
    result = segment(image, SegmentSettings(classes=5, regions=3))
    assert result.class_map.max() == 5
    assert evaluate(result.labels, objects).pri > 0.97
