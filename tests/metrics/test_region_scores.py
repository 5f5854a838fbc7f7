from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.io import loadmat
from scipy.optimize import linear_sum_assignment
from skimage.metrics import variation_of_information

from smmseg.errors import InputError, SettingsError
from smmseg.image import Image
from smmseg.metrics import Match, evaluate, pooled

label_maps = arrays(np.uint8, (4, 5), elements=st.integers(0, 4), fill=st.nothing())


@given(label_maps, label_maps)
def test_scores_equal_their_definitions(labels, truth):
    scores = evaluate(labels, truth)
    a, b = labels.ravel(), truth.ravel()
    agree = [(a[i] == a[j]) == (b[i] == b[j]) for i, j in combinations(range(a.size), 2)]
    covered = sum(
        (b == g).sum() * max(((a == s) & (b == g)).sum() / ((a == s) | (b == g)).sum() for s in a)
        for g in np.unique(b)
    )
    assert scores.pri == pytest.approx(np.mean(agree))
    assert scores.vi == pytest.approx(variation_of_information(labels, truth).sum())
    assert scores.covering == pytest.approx(covered / a.size)


@given(label_maps, label_maps)
def test_overlap_pairing_is_an_optimal_assignment(labels, truth):
    table = np.zeros((5, 5))
    np.add.at(table, (labels, truth), 1)
    paired = [m for m in evaluate(labels, truth).comparisons[0].matches if m.label is not None]
    assert len({match.label for match in paired}) == len(paired)
    best = table[linear_sum_assignment(table, maximize=True)].sum()
    assert sum(table[match.label, match.true_label] for match in paired) == best
    for match in paired:
        a, b = labels == match.label, truth == match.true_label
        assert match.dice == pytest.approx(2 * (a & b).sum() / (a.sum() + b.sum()))


@given(label_maps, label_maps)
def test_scores_ignore_memory_order_and_the_size_of_the_numbers(labels, truth):
    plain = evaluate(labels, truth)
    other = evaluate(np.asfortranarray(labels * np.int64(10**15) - 7), truth.astype("f4"))
    assert (other.pri, other.vi, other.covering) == pytest.approx(
        (plain.pri, plain.vi, plain.covering)
    )


def test_equal_pairing_scores_a_swapped_label_as_missed():
    truth = np.array([[1, 1, 2, 2, 3, 3]])
    labels = np.array([[2, 2, 1, 1, 3, 3]])
    assert evaluate(labels, truth).dice == {1: 1, 2: 1, 3: 1}
    matches = evaluate(labels, truth, pairing="equal").comparisons[0].matches
    assert matches == (Match(1, None, 0), Match(2, None, 0), Match(3, 3, 1))


def test_a_mask_narrows_what_is_counted():
    truth = np.array([[0, 0, 1, 1, 2]])
    labels = np.array([[1, 2, 1, 1, 2]])
    assert evaluate(labels, truth).pri < 1
    for mask in ("truth", truth > 0):
        scores = evaluate(labels, truth, mask=mask)
        assert (scores.pri, scores.vi, scores.counted) == (1, 0, 0.6)


def test_pooling_weights_covering_by_annotator_and_the_rest_by_image():
    halves, whole = np.array([[1, 1, 2, 2]]), np.ones((1, 4))
    perfect, poor = evaluate(halves, [halves] * 3), evaluate(whole, [halves])
    both = pooled([perfect, poor])
    assert both.covering == (3 * 1 + 0.5) / 4
    assert both.vi == (0 + 1) / 2


@pytest.mark.parametrize(
    ("truths", "options", "message"),
    [
        ([np.ones((2, 3))], {}, "the truth has shape"),
        ([np.full((2, 2), 0.5)], {}, "not a label map"),
        ([np.full((2, 2), np.nan)], {}, "not a label map"),
        ([], {}, "no truth"),
        ([np.zeros((2, 2))], {"mask": "truth"}, "no pixel"),
        ([np.ones((2, 2))], {"mask": np.ones(4)}, "the mask has shape"),
        ([np.ones((2, 2))], {"pairing": "best"}, "overlap or equal"),
    ],
)
def test_unusable_input_is_refused(truths, options, message):
    with pytest.raises((InputError, SettingsError), match=message):
        evaluate(np.ones((2, 2)), truths, **options)


def test_scores_equal_the_berkeley_benchmark(data):
    folder = data("bsds500/oracle")
    cases = [
        (
            loadmat(path)["segs"][0],
            loadmat(folder / "groundTruth" / path.name)["groundTruth"][0],
        )
        for path in folder.glob("segs/*.mat")
    ]
    expected = np.loadtxt(folder / "eval_RI_VOI_thr.txt")[:, 1:]
    coverings = np.loadtxt(folder / "eval_cover_th.txt")[:, 1]
    for level, (pri, vi) in enumerate(expected):
        scores = pooled(
            evaluate(levels[level], [cell["Segmentation"][0, 0] for cell in cells])
            for levels, cells in cases
        )
        assert (scores.pri, scores.vi, scores.covering) == pytest.approx(
            (pri, vi, coverings[level]), abs=2e-5
        )


def test_images_score_as_their_arrays_do():
    arrays = np.random.default_rng(0).integers(0, 3, (3, 6, 7))
    labels, truth, mask = map(Image.from_array, arrays)
    expected = evaluate(arrays[0], arrays[1], mask=arrays[2])
    assert evaluate(labels, truth, mask=mask) == evaluate(labels, [truth], mask=mask) == expected
