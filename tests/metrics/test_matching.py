import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from smmseg.metrics import evaluate
from smmseg.metrics.matching import heaviest_matching


@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 40), st.sampled_from([2, 5, 10**9]))
def test_the_matching_is_as_heavy_as_the_dense_solvers(seed, height, width, most):
    rng = np.random.default_rng(seed)
    table = rng.integers(1, most, (height, width)) * (rng.random((height, width)) < rng.random())
    table[0, 0] = 1
    rows, columns = np.nonzero(table)
    cells = heaviest_matching(rows, columns, table[rows, columns])
    assert len(set(rows[cells])) == len(set(columns[cells])) == len(cells)
    best = table[linear_sum_assignment(table, maximize=True)].sum()
    assert table[rows[cells], columns[cells]].sum() == best


def test_a_hundred_thousand_labels_that_all_compete():
    y, x = np.mgrid[:634, :634]
    scores = evaluate((y + 1) // 2 * 999 + (x + 1) // 2, y // 2 * 999 + x // 2)
    assert len({match.label for match in scores.comparisons[0].matches} - {None}) == 317**2
