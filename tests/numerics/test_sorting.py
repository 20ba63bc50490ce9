"""The quick sort, and the arrays that are never written out."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cupfc.numerics.arrays import Counting
from cupfc.numerics.sorting import sort

KINDS = {
    "normal": lambda z: z,
    "tied": lambda z: z.round(1),
    "offset": lambda z: 1e9 + z,
    "last bits": lambda z: z.round() + 1e-14 * np.sin(1e6 * z),
    "signed zeros": lambda z: np.where(abs(z) < 1, 0.0 * z, z),
    "extreme": lambda z: np.sign(z) * 10 ** (200 * abs(z) - 320).clip(max=308.2),
    "integers": lambda z: (100 * z).astype(np.int16),
    "single": lambda z: z.astype(np.float32),
    "strided": lambda z: np.repeat(z, 2)[::2],
}


@pytest.mark.parametrize("n", [3, 2_048, 70_001])
@pytest.mark.parametrize("kind", KINDS)
def test_sort_agrees_with_numpy(kind, n):
    values = KINDS[kind](np.random.default_rng(n).normal(size=n))
    order, found = sort(values)
    assert found.dtype == values.dtype
    assert_array_equal(found, np.sort(values))
    assert_array_equal(found, values[order])
    assert_array_equal(np.sort(order), np.arange(n))


def test_counting_is_an_arange():
    lazy, whole = Counting(9, float), np.arange(10.0)
    for index in (0, -1, np.array([2, 9, -2]), slice(1, -1), slice(None), slice(8, 40)):
        assert_array_equal(lazy[index], whole[index])
    values = np.array([-3, 0, 2.5, 4, 9, 12])
    for side in ("left", "right"):
        assert_array_equal(lazy.searchsorted(values, side), whole.searchsorted(values, side))
