"""Generated terms give the column and the rows that computing them beforehand gives."""

import numpy as np
import pandas as pd
import pytest
from generated_terms import Generator, gappy_frame
from numpy.testing import assert_allclose

import cupfc
from cupfc.formula.new_rows import new_design

DATA = gappy_frame()


@pytest.mark.parametrize("batch", range(8))
def test_against_pandas(batch):
    for seed in range(50 * batch, 50 * batch + 50):
        term, column = Generator(DATA, seed).term()
        rows = (column.notna() & DATA.z.notna()).to_numpy()
        wanted = column[rows].to_numpy()[:, None]
        if column.dtype == object:
            wanted = pd.get_dummies(column[rows], drop_first=True).to_numpy(float)
        model = cupfc.CUPFC.from_formula(f"y ~ z + {term}", DATA)
        assert_allclose(model.endog, DATA.y[rows], err_msg=term)
        if column[rows].nunique() == 1:
            assert np.ptp(model.exog[:, 1:]) == 0, term
            continue
        assert_allclose(model.exog[:, 1:], wanted, atol=1e-9, err_msg=term)
        recipe = model._prepared.recipe
        if recipe.not_rowwise:
            assert any(word in term for word in ("shift", "diff", "cumsum")), term
            continue
        blocks, kept, _ = new_design(recipe, DATA[::-1])
        assert list(kept) == list(np.flatnonzero(rows[::-1])), term
        assert_allclose(blocks[-1].dense(), wanted[::-1], atol=1e-9, err_msg=term)
