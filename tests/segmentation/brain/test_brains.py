from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from smmseg import (
    Image,
    ResultWarning,
    SegmentSettings,
    SmmsegError,
    atlas_priors,
    evaluate,
    load_config,
    read_image,
    read_labels,
    segment,
)
from smmseg.segmentation.brain.surround import Surround
from smmseg.segmentation.brain.tissues import with_tissues

BRAIN = load_config("brain").segment
WORLD = np.diag([2.0, 2, 2.5, 1])
CONTRASTS = {"T1": (40, 100, 140), "T2": (200, 110, 70), "FLAIR": (30, 140, 95)}


@pytest.fixture(scope="module")
def head():
    """A ball of white matter (3) in a folded shell of grey matter (2), in CSF (1)."""
    radius = np.linalg.norm(np.mgrid[-1:1:48j, -1:1:52j, -1:1:44j], axis=0)
    folds = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=radius.shape), 2)
    depth = radius + 0.08 * folds / folds.std()
    return (3 - np.digitize(depth, [0.65, 0.88])) * (radius < 0.95)


def scan(head, contrast="T1", field=1, seed=0):
    clean = np.array([0, *CONTRASTS[contrast]])[head] * field
    noisy = clean + np.random.default_rng(seed).normal(0, 8, head.shape)
    return Image.from_array(noisy * (head > 0), world=WORLD)


@pytest.mark.parametrize("contrast", CONTRASTS)
def test_tissues_are_named_and_measured_in_any_contrast(head, contrast):
    result = segment(scan(head, contrast), BRAIN)
    volumes = {tissue.name: tissue.millilitres for tissue in result.classes}
    for label, name in enumerate(["CSF", "grey matter", "white matter"], start=1):
        assert volumes[name] == pytest.approx(np.sum(head == label) * 0.01, rel=0.08)


def test_a_planted_bias_field_is_recovered(head):
    x, y, z = np.mgrid[-1:1:48j, -1:1:52j, -1:1:44j]
    field = np.exp(0.2 * x - 0.1 * z + 0.2 * x * y)
    image = scan(head, field=field)
    result = segment(image, BRAIN)
    gain = result.optics.gain(1, image.geometry.whole)[0]
    assert np.std((gain / field)[head > 0]) < 0.02
    assert (
        np.mean(result.labels != head)
        < np.mean(segment(image, BRAIN, shading=False).labels != head) / 3
    )


def test_a_bias_field_does_no_harm_where_there_is_none(head):
    result, without = (segment(scan(head), BRAIN, shading=each) for each in (True, False))
    assert np.std(result.optics.gain(1, np.s_[0:48, 0:52, 0:44])[0][head > 0]) < 0.015
    assert np.mean(result.labels != head) < np.mean(without.labels != head) + 0.001


def test_a_dark_pole_is_not_csf(head):
    y = np.linspace(-1, 1, 52)[:, None]
    result = segment(scan(head, field=1 - 0.45 * np.exp(-(((y - 1) / 0.5) ** 2))), BRAIN)
    assert np.mean((result.labels != head)[:, 42:][head[:, 42:] > 0]) < 0.05


def test_a_few_bright_voxels_cost_no_tissue(head):
    image = scan(head)
    image.values[0, 20:26, 20:26, 20:25] = 700
    result = segment(image, BRAIN)
    assert np.mean(result.labels != head) < 0.01
    assert (result.labels[21:25, 21:25, 21:24] == 3).all()


@pytest.mark.parametrize("change", ["z-scored", "cubic warp"])
def test_a_background_that_is_not_zero_is_no_tissue(head, change):
    values = np.pad(scan(head).values[0], 8)
    if change == "z-scored":
        values = (values - values.mean()) / values.std()
    else:
        values = ndimage.shift(values, 0.02)
    labels = segment(Image.from_array(values, world=WORLD), BRAIN).labels
    assert np.mean(labels != np.pad(head, 8)) < 0.01


@pytest.mark.parametrize(
    ("air", "voxel", "cause"), [(150, 1, "no background"), (0, 1, "scalp"), (0, 4, "ml")]
)
def test_a_head_with_its_skull_is_not_measured(head, air, voxel, cause):
    radius = np.linalg.norm(np.mgrid[-1.33:1.33:64j, -1.31:1.31:68j, -1.37:1.37:60j], axis=0)
    values = np.select(
        [radius < 0.95, radius < 1.1, radius < 1.25], [np.pad(scan(head).values[0], 8), 15, 150]
    )
    values += np.random.default_rng(0).uniform(0.1, 1, radius.shape) * np.where(
        radius < 1.25, 5, air
    )
    with pytest.warns(ResultWarning, match=f"{cause}.*skull"):
        result = segment(Image.from_array(values, world=np.diag([voxel] * 3 + [1])), BRAIN)
    assert not any(tissue.name for tissue in result.classes)


def test_a_contrast_that_hides_a_tissue_is_a_problem(head):
    values = np.random.default_rng(0).normal(np.array([0, 40, 120, 120])[head], 5) * (head > 0)
    values[22:27, 22:30, 20:26] += 90
    with pytest.warns(ResultWarning, match="not told apart"):
        segment(Image.from_array(values, world=WORLD), BRAIN)


def test_blurred_flair_is_named_by_the_thick_parts_of_its_classes(head):
    clean = ndimage.gaussian_filter(np.array([0.0, 60, 330, 260])[head], 0.8)
    values = np.random.default_rng(0).normal(clean, 10) * (head > 0)
    names = [
        tissue.name for tissue in segment(Image.from_array(values, world=WORLD), BRAIN).classes
    ]
    assert names == ["CSF", "white matter", "grey matter"]


def test_a_second_contrast_in_which_csf_is_broad_does_no_harm(head):
    rng = np.random.default_rng(1)
    broad = np.where(head == 1, rng.choice([10, 500], head.shape), rng.normal(100, 30, head.shape))
    both = np.array([scan(head).values[0], broad * (head > 0)])
    result = segment(Image.from_array(both, channel_axis=0, world=WORLD), BRAIN)
    assert np.mean(result.labels != head) < 0.02


def test_two_contrasts_beat_one(head):
    first, second = scan(head), scan(head, "T2", seed=1)
    both = Image.from_array([first.values[0], second.values[0]], channel_axis=0, world=WORLD)
    assert np.mean(segment(both, BRAIN).labels != head) < np.mean(
        segment(first, BRAIN).labels != head
    )


def test_a_stripped_scan_spends_no_class_on_its_background(head):
    result = segment(scan(head), SegmentSettings(classes=3))
    np.testing.assert_array_equal(result.labels > 0, head > 0)
    assert "mask='all'" in result.notes[0]
    assert segment(scan(head), SegmentSettings(classes=3, mask="all")).labels.all()


def test_labels_keep_the_order_of_the_priors(head):
    order = [3, 1, 2]
    priors = [ndimage.gaussian_filter((head == label).astype(float), 2) for label in order]
    result = segment(scan(head), BRAIN, priors=priors)
    assert np.mean(np.array([0, *order])[result.labels] != head) < 0.02
    assert [tissue.name for tissue in result.classes] == ["white matter", "CSF", "grey matter"]


def test_priors_separate_classes_that_look_alike():
    image = np.random.default_rng(0).normal(size=(60, 60))
    left = np.broadcast_to(np.arange(60) < 25, image.shape)
    labels = segment(image, priors=[0.1 + 0.8 * left, 0.9 - 0.8 * left]).labels
    assert np.mean((labels == 1) == left) > 0.98


def test_a_real_scan(data):
    folder = min(data("ibsr").glob("IBSR_*"))
    truth = read_labels(folder / f"{folder.name}_seg.nii.gz").values[0]
    image = read_image(folder / f"{folder.name}.nii.gz")
    result = segment(image, BRAIN, mask=truth)
    assert [tissue.name for tissue in result.classes] == ["CSF", "grey matter", "white matter"]
    dice = evaluate(result.labels, [truth], mask=truth, pairing="equal").dice
    assert dice[2] > 0.82
    for without in ({"shading": False}, {"adapt": False}):
        labels = segment(image, BRAIN, mask=truth, **without).labels
        assert evaluate(labels, [truth], mask=truth, pairing="equal").dice[2] < dice[2] - 0.005


def test_label_maps_vote_for_priors(head):
    maps = [np.roll(head, shift, axis=0) for shift in (-2, 1, 3)]
    priors = atlas_priors(maps)
    assert priors[:, 24, 26, 22] == pytest.approx([0, 0, 1], abs=1e-5)
    assert np.mean(segment(scan(head), BRAIN, priors=priors).labels != head) < 0.01
    with pytest.raises(SmmsegError, match="1 is missing"):
        atlas_priors([head * 2])


def test_a_z_scored_scan_is_corrected_too(head):
    values = scan(head, field=np.linspace(0.85, 1.15, 44)).values[0]
    scored = (values - values[head > 0].mean()) / values[head > 0].std() * (head > 0)
    result = segment(Image.from_array(scored, world=WORLD), BRAIN)
    assert np.mean(result.labels != head) < 0.01
    corrected = result.optics.corrected(scored[None], np.s_[0:48, 0:52, 0:44])[0]
    assert corrected[head == 3].std() < 0.8 * scored[head == 3].std()
    assert not corrected[head == 0].any()


def test_vague_priors_do_not_drag_the_means_together(head):
    priors = [ndimage.gaussian_filter((head == label).astype(float), 6) for label in (1, 2, 3)]
    values = ndimage.gaussian_filter(scan(head).values[0] + 40 * (head == 0), 0.7)
    result = segment(values, BRAIN, mask=head, priors=priors)
    assert [tissue.mean[0] for tissue in result.classes] == pytest.approx(CONTRASTS["T1"], abs=8)


@pytest.mark.parametrize("contrast", CONTRASTS)
def test_csf_that_lies_only_in_the_ventricles_is_no_white_matter(head, contrast):
    tissues = np.where(head == 1, 2, head)
    tissues[18:30, 18:34, 17:27] = 1
    result = segment(scan(tissues, contrast), BRAIN)
    assert result.classes[result.labels[24, 26, 22] - 1].name == "CSF"


def test_the_rim_that_linear_resampling_leaves_is_no_tissue(head):
    def moved(values):
        turned = ndimage.rotate(np.pad(values, 4), 7, reshape=False, order=1)
        return ndimage.rotate(turned, 5, (1, 2), reshape=False, order=1)

    values, cover = moved(scan(head).values[0]), moved((head > 0) * 1.0)
    labels = segment(Image.from_array(values, world=WORLD), BRAIN).labels
    assert np.mean(labels[(cover > 0) & (cover < 0.1)] > 0) < 0.3
    assert np.mean(labels[cover > 0.5] > 0) > 0.99


@pytest.mark.parametrize("change", ["padded", "cubic warp"])
def test_a_z_scored_brain_may_be_padded_or_resampled(head, change):
    values, truth = np.pad(scan(head).values[0], 8), np.pad(head, 8)
    if change == "padded":
        values, truth = np.pad((values - values.mean()) / values.std(), 4), np.pad(truth, 4)
    else:
        inside = values[truth > 0]
        values = ndimage.shift((values - inside.mean()) / inside.std() * (truth > 0), 0.02)
    labels = segment(Image.from_array(values, world=WORLD), BRAIN).labels
    assert np.mean(labels != truth) < 0.05


def test_the_darkest_tissue_of_a_drawing_is_no_second_background(head):
    values = np.array([0.0, 40, 100, 140])[head]
    values[(head == 2) & (np.arange(44) < 30)] = 40
    surround = Surround.of(values[None], values[None, 0].reshape(1, -1), values.reshape(1, -1))
    np.testing.assert_array_equal(surround.brain(values[None]), head > 0)


def test_a_slice_of_a_head_in_noisy_air_is_not_measured():
    radius = np.linalg.norm(np.mgrid[-1:1:200j, -1:1:180j], axis=0)
    layers = np.digitize(radius, [0.5, 0.7, 0.74, 0.82, 0.9, 0.93])
    clean = np.array([140, 100, 40, 0, 120, 30, 0])[layers]  # The skin is dim, as fluid is.
    noise = np.random.default_rng(0).normal(0, 4, (2, *radius.shape))
    with pytest.warns(ResultWarning, match="scalp"):
        segment(np.hypot(clean + noise[0], noise[1]), BRAIN)


def test_too_little_grey_matter_is_a_problem_beside_any_earlier_one(head):
    image = scan(head)
    found = replace(segment(image, BRAIN), problems=("earlier",))
    thin = np.where((head == 2) & (np.arange(44) > 21), 3, head).astype(np.uint8)
    earlier, problem = with_tissues(found, thin, image.geometry).problems
    assert earlier == "earlier"
    assert "is grey matter" in problem
