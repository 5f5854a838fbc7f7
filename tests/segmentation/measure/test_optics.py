"""The default measures blur, shading and the noise law, and allows for them."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

from smmseg import Image, read_image, segment
from smmseg.mixture import Components
from smmseg.segmentation.fit.borders import bordered

GRID = (160, 160)


def photographed(truth, blur, noise, seed=0):
    clean = ndimage.gaussian_filter(50.0 * truth, blur)
    return np.random.default_rng(seed).normal(clean, noise)


def patches(classes, seed=0):
    """Return labels of which any two may touch."""
    fields = np.random.default_rng(seed).normal(size=(classes, 192, 192))
    return ndimage.gaussian_filter(fields, (0, 8, 8)).argmax(axis=0) + 1


def wrong(result, truth):
    return np.mean(result.labels != truth)


@pytest.mark.parametrize("blur", [0, 0.8, 1.4])
@pytest.mark.parametrize("grid", [GRID, (48, 44, 40)])
def test_the_blur_is_measured(phantom, blur, grid):
    result = segment(photographed(phantom(2, grid, grain=7)[1], blur, 5), classes=2)
    assert result.optics.blur == pytest.approx([blur] * len(grid), rel=0.25)


@pytest.mark.filterwarnings("ignore::smmseg.ConvergenceWarning")
def test_mere_noise_has_no_blur():
    assert segment(np.random.default_rng(0).random((300, 300)), classes=2).optics.blur == (0, 0)


@pytest.mark.parametrize(("correlation", "sigma"), [(0, 8), (1, 8), (1, 1), (0, 0)])
def test_blur_leaves_no_rim_of_the_middle_class(phantom, correlation, sigma):
    truth = phantom(3, GRID, grain=7)[1]
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=GRID), correlation)
    image = photographed(truth, 1.2, 0) + sigma * noise / noise.std()
    result, far_from_middle = segment(image), ~ndimage.binary_dilation(truth == 2, iterations=3)
    assert np.mean(result.labels[far_from_middle] == 2) < 0.002
    assert wrong(result, truth) < wrong(segment(image, classes=3, adapt=False), truth) / 2
    assert [each.mean[0] for each in result.classes] == pytest.approx([50, 100, 150], abs=5)


def test_a_wide_blur_without_noise_neither_oscillates_nor_creeps(phantom):
    truth = phantom(3, GRID, grain=8)[1]
    result = segment(photographed(truth, 2, 0.5), classes=3)
    assert wrong(result, truth) < 0.03
    assert result.convergence.converged


def test_a_thin_textured_layer_is_not_taken_for_a_rim(phantom):
    inside = phantom(2, GRID, grain=5)[1] == 2
    truth = 1 + ndimage.binary_dilation(inside, iterations=3) + inside
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=GRID), 1.5)
    image = photographed(truth + (truth == 2) * 0.2 * texture / texture.std(), 0.8, 1)
    result = segment(image, classes=3)
    assert result.mixture.blur is None
    assert np.mean(result.labels[truth == 2] == 2) > 0.8


def test_soft_objects_are_cut_near_half_height(phantom):
    rng, objects = np.random.default_rng(0), phantom(8, (200, 200))[1] == 1
    profile = ndimage.gaussian_filter(objects.astype(float), 1.5)
    counts = rng.poisson(100 + 300 * profile) + 4000 * (rng.random(profile.shape) < 0.001)
    assert segment(counts).classes[1].pixels == pytest.approx(np.sum(profile > 0.5), rel=0.2)


@pytest.mark.parametrize("classes", [3, "auto"])
def test_vignetting_is_removed(phantom, classes):
    image, truth = phantom(grid=GRID, noise=4)
    field = np.exp(-0.25 * np.square(np.mgrid[-1:1:160j, -1:1:160j]).sum(axis=0))
    assert wrong(segment(image * field, classes=classes), truth) < 0.01


def test_a_field_does_not_swallow_a_class():
    truth = np.repeat([1, 2, 3], [60, 90, 120]) * np.ones((40, 1), int)
    labels = segment(photographed(truth, 0, 5), classes=2).labels
    assert (labels[truth == 1] == 1).all()
    assert (labels[truth == 3] == 2).all()


def test_a_stain_darker_than_faint_ink_is_paper():
    rows, columns = np.indices((300, 400))
    ink = (rows % 20 < 12) & (np.sin(columns / 1.5 + rows / 5) > 0.8)
    stain = 1 - 0.55 / (1 + np.exp((np.hypot(rows - 150, columns - 120) - 90) / 5))
    page = photographed((4 - 2 * ink) * stain, 0.7, 2)
    assert wrong(segment(page, classes=2), 2 - ink) < 0.02


def test_a_real_page_under_uneven_light_has_as_much_ink_on_either_side():
    left, right = np.hsplit(segment(data.page()).labels[10:150] == 1, 2)
    assert 0.08 < right.mean() < left.mean() < 0.3


def test_bright_objects_on_black_are_no_stain(phantom):
    objects = phantom(4, (300, 300), grain=12)[1] == 1
    texture = np.exp(
        4 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(300, 300)), 3)
    )
    counts = np.random.default_rng(1).poisson(
        ndimage.gaussian_filter(1 + 40 * objects * texture, 1)
    )
    assert wrong(segment(counts), 1 + objects) < 0.04


def test_dim_classes_keep_apart_beside_a_bright_one(phantom):
    truth = phantom(grid=GRID, grain=8)[1]
    levels = np.choose(truth - 1, [50, 200, np.linspace(4000, 12_000, 160)])
    result = segment(np.random.default_rng(0).poisson(levels), classes=3)
    assert result.mixture.law
    assert wrong(result, truth) < 0.005
    assert [each.mean[0] for each in result.classes] == pytest.approx([50, 200, 8000], rel=0.15)


@pytest.mark.parametrize("blur", [0, 1])
def test_no_pixel_goes_to_a_broad_class_beyond_a_narrow_one(phantom, blur):
    truth, rng = phantom(2, GRID, grain=12)[1], np.random.default_rng(0)
    image = np.where(truth == 1, rng.normal(60, 30, GRID), rng.normal(150, 4, GRID))
    grains = ndimage.binary_erosion(truth == 2, iterations=4) & (np.indices(GRID) % 60 < 6).all(
        axis=0
    )
    image[grains] = 260
    assert (segment(ndimage.gaussian_filter(image, blur), classes=2).labels[grains] == 2).all()


def test_a_small_middle_class_is_found_in_a_large_image():
    truth = np.repeat([1, 3], 700) * np.ones((1300, 1), int)
    truth[303:311, 203:211] = 2
    result = segment(photographed(np.choose(truth, [0, 1, 1.6, 3]), 0, 2), classes=3)
    assert np.sum(result.labels != truth) < 5
    assert result.classes[1].mean[0] == pytest.approx(80, abs=3)


def test_many_bands_are_counted_and_described_in_their_own_units(phantom):
    truth, rng = phantom(4, (64, 64), grain=6)[1], np.random.default_rng(0)
    spectra = 3000 + 500 * rng.normal(size=(5, 120))
    spectra[:, 0] = 1000 * np.arange(5)
    result = segment(rng.normal(spectra[truth], 100), channel_axis=-1)
    assert wrong(result, truth) < 0.002
    np.testing.assert_allclose([each.mean for each in result.classes], spectra[1:], atol=40)


def test_ct_padding_is_left_out(phantom):
    truth = phantom(grid=(60, 60, 12))[1] * (np.hypot(*np.indices((60, 60)) - 29.5) < 30)[..., None]
    units = np.random.default_rng(0).normal(np.choose(truth, [0, -1000, 40, 900]), 15)
    result = segment(Image.from_array(np.where(truth, units, -3024)), classes=3)
    assert wrong(result, truth) < 0.002
    assert "padding" in result.notes[0]


def test_fractions_beat_unmixing_each_pixel(phantom):
    fine = phantom(3, (400, 400), grain=16)[1]
    shares = np.array([(fine == k).reshape(100, 4, 100, 4).mean(axis=(1, 3)) for k in (1, 2, 3)])
    image = np.random.default_rng(0).normal(np.tensordot([50, 100, 150], shares, 1), 6)
    unmixed = [np.interp(image, [50, 100, 150], pure) for pure in np.eye(3)]
    result = segment(image, classes=3, fractions=True)
    assert np.std(result.fractions - shares) < 0.8 * np.std(unmixed - shares)
    found = [each.fractional_pixels for each in result.classes]
    assert found == pytest.approx(shares.sum(axis=(1, 2)), rel=0.05)


@pytest.mark.parametrize("share", [1e-4, 1e-3])
def test_hot_pixels_do_not_spoil_a_blurred_image(phantom, share):
    truth = phantom(3, GRID, grain=7)[1]
    image = photographed(truth, 1.2, 8)
    image[np.random.default_rng(1).random(GRID) < share] = 65535
    assert wrong(segment(image, classes=3), truth) < 0.02


def test_the_blurred_edge_of_a_bright_class_does_not_cost_a_dim_one():
    truth = patches(4)
    result = segment(photographed(np.choose(truth, [0, 2, 2.6, 3.2, 80]), 1, 5), classes=4)
    assert [each.mean[0] for each in result.classes[:3]] == pytest.approx([100, 130, 160], abs=8)


@pytest.mark.parametrize("seed", range(3))
def test_a_small_middle_class_is_told_from_the_rims_of_the_others(seed):
    truth = 2 * patches(2, seed) - 1
    truth[20:34, 20:34] = 2
    assert wrong(segment(photographed(truth, 1.2, 7, seed), classes=3), truth) < 0.01


def test_a_few_cells_are_found_under_vignetting():
    y, x = np.mgrid[-200:200, -200:200]
    truth = 1 + (np.hypot(y % 200 - 100, x % 130 - 60) < 5)
    image = photographed(truth + 1, 1.2, 5) * (1 - 0.8 * (x**2 + y**2) / 400**2)
    assert wrong(segment(image, classes=2), truth) < 0.002


@pytest.mark.parametrize("seed", range(4))
def test_a_black_class_is_not_ink_on_a_stained_page(seed):
    truth = patches(3, seed)
    assert wrong(segment(2 * photographed(truth - 2, 0, 1.5, seed + 99)), truth) < 0.001


@pytest.mark.parametrize("darkest", [1, 2])
def test_given_classes_label_a_shaded_image_that_lacks_one(phantom, darkest):
    def shaded(truth):
        return photographed(1.4 + 0.6 * truth, 1, 4) * np.linspace(1, 0.7, GRID[1])

    mixture = segment(shaded(phantom(3, GRID, grain=7)[1]), classes=3).mixture
    truth = phantom(2, GRID, grain=7)[1] + darkest - 1
    assert wrong(segment(shaded(truth), mixture=mixture), truth) < 0.02


def test_given_classes_are_seen_through_the_new_image_s_blur(phantom):
    truth = phantom(3, GRID, grain=8)[1]
    mixture = segment(photographed(truth, 0.8, 6), classes=3).mixture
    assert wrong(segment(photographed(truth, 1.7, 6), mixture=mixture), truth) < 0.035


def textured(truth, levels, spreads, seed=0):
    texture = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=truth.shape), 1.5)
    clean = np.take(levels, truth - 1) + np.take(spreads, truth - 1) * texture / texture.std()
    return photographed(clean / 50, 0.7, 1, seed + 1)


def test_a_border_lies_nearer_to_the_narrow_class():
    truth = patches(2)
    image = textured(truth, [100, 160], [22, 5])
    assert wrong(segment(image, classes=2, shading=False), truth) < 0.036


def test_two_classes_in_one_peak_are_not_drawn_together():
    points = np.random.default_rng(0).laplace(size=(1, 5000)).astype(np.float32)
    first = Components(np.array([[-0.8], [0.8]]), np.ones((2, 1, 1)))
    fitted = bordered(points, first, np.full(2, 0.5), np.full(1, 0.01), evened=False)
    assert np.ptp(fitted.means) > 1


def test_a_large_class_without_a_valley_is_counted():
    image = textured(patches(3), [40, 100, 115], [4, 12, 6])
    assert len(segment(image, shading=False).classes) == 3


def test_a_sea_is_not_taken_for_shading(data):
    scene = read_image(next(data("ensembles/landsat7_olinda").glob("*.tif")))
    labels, sea = segment(scene).labels, scene.values[3] < 25
    water = labels == np.bincount(labels[sea]).argmax()
    assert np.mean(water == sea) > 0.97
