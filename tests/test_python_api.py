"""The Python API takes what a user of scikit-image or scikit-learn passes."""

import doctest
import re
from pathlib import Path

import numpy as np
import pytest

import smmseg
from smmseg import (
    ConvergenceWarning,
    Geometry,
    Image,
    SegmentSettings,
    SmmsegError,
    evaluate,
    read_image,
    register,
    resample,
    segment,
    write_image,
    write_labels,
)
from tests.fixtures.planted import ensemble, worst

FUNCTIONS = [name for name in smmseg.__all__ if name.islower()]


@pytest.mark.parametrize("name", [*FUNCTIONS, "Geometry", "Image", "Transform"])
def test_the_examples_in_a_public_docstring_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    public, runner = getattr(smmseg, name), doctest.DocTestRunner()
    for test in doctest.DocTestFinder().find(public, name):
        runner.run(test)
    assert runner.tries
    assert not runner.failures


def test_keywords_override_the_settings(phantom):
    used = segment(phantom()[0], SegmentSettings(classes=2, beta=3), classes=3).settings
    assert (used.classes, used.beta) == (3, 3)
    with pytest.raises(SmmsegError, match="did you mean 'classes'"):
        segment(phantom()[0], n_classes=3)


def test_arrays_with_channels_register():
    images, moves = ensemble("affine")
    arrays = [np.dstack([image.values[0]] * 3) for image in images]
    assert worst(register(arrays, model="affine", channel_axis=-1), moves, images[0]) < 0.1


def test_three_channels_are_colours_only_if_the_caller_says_so(phantom):
    first, truth = phantom(noise=5)
    contrasts = np.dstack([first, 300 - first, 300 - first])
    assert np.mean(segment(contrasts, classes=3, channel_axis=-1).labels == truth) > 0.99
    as_photo = segment(contrasts, classes=3, channel_axis=-1, colour=True)
    assert np.mean(as_photo.labels == 4 - truth) > 0.99
    unmarked = segment(contrasts, classes=3, channel_axis=-1, color_space="lab")
    assert "not marked as colours" in unmarked.notes[0]


def test_an_array_comes_back_from_resample_in_its_own_layout():
    photo = np.random.default_rng(0).integers(0, 255, (8, 9, 3), np.uint8)
    moved = resample(photo, [[1, 0, 2], [0, 1, 1], [0, 0, 1]], (5, 6), channel_axis=-1)
    np.testing.assert_array_equal(moved, photo[1:6, 2:8], strict=True)


@pytest.mark.parametrize(("name", "options"), [("a.png", {}), ("a.tif", {"channel_axis": -1})])
def test_an_array_is_written(tmp_path, name, options):
    photo = np.random.default_rng(0).integers(0, 255, (8, 9, 3), np.uint8)
    write_image(tmp_path / name, photo, **options)
    np.testing.assert_array_equal(read_image(tmp_path / name).values, photo.transpose(2, 0, 1))


def test_the_masked_entries_of_a_mask_are_left_out(phantom):
    image, truth = phantom()
    mask = np.ma.masked_where(truth == 1, np.ones(truth.shape))
    np.testing.assert_array_equal(segment(image, classes=2, mask=mask).labels > 0, truth > 1)
    assert evaluate(truth, truth, mask=mask).counted == np.mean(truth > 1)


def test_a_fit_that_stops_early_warns(phantom):
    with pytest.warns(ConvergenceWarning, match="max_iterations"):
        segment(phantom(noise=30)[0], classes=3, max_iterations=2)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda grid: Geometry((4, 6), (1.0,)),
        lambda grid: write_labels("a.png", np.ones((6, 4), int), grid),
        lambda grid: write_image("a.png", Image(np.ones((1, 6, 4), np.uint8), grid)),
        lambda grid: segment(Image(np.eye(6)[None], grid)),
        lambda grid: resample(np.eye(6), np.eye(3), np.eye(6)),
        lambda grid: segment(np.eye(6), channel_axis=2),
        lambda grid: segment(np.ones((6, 6, 4)), channel_axis=2, colour=True),
    ],
)
def test_a_wrong_shape_is_refused(misuse, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SmmsegError):
        misuse(Geometry((4, 6), (1.0, 1.0)))


def test_the_library_names_no_command_line_flag():
    package = Path(smmseg.__file__).parent
    below = [
        p
        for p in package.rglob("*.py")
        if p.relative_to(package).parts[0] not in ("cli", "workflows")
    ]
    flag = re.compile(r"""^[^#`]*["'(\s]--[a-z]""", re.M)
    assert not [path.name for path in below if flag.search(path.read_text("utf-8"))]
