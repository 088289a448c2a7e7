"""Coded rows come in one fixed order, however wide their codes."""

import numpy as np
import pandas as pd
import pytest

from alma_models.readers.rows import sorted_rows

PAIR = ["item", "coder"]
WANTED = {
    "keep": lambda rows: rows,
    "first": lambda rows: rows.drop_duplicates(PAIR),
    "last": lambda rows: rows.drop_duplicates(PAIR, keep="last"),
    "distinct": lambda rows: rows.drop_duplicates(),
}


@pytest.mark.parametrize("repeats", WANTED)
@pytest.mark.parametrize("step", [0, 1, 2**19, 2**29])
def test_rows_sort_as_pandas_sorts_them(repeats, step):
    codes = (np.random.default_rng(0).integers(4, size=(3, 200)) * step).astype(np.int32)
    rows = pd.DataFrame(codes.T, columns=[*PAIR, "label"])
    expected = WANTED[repeats](rows).sort_values(list(rows))
    assert np.array_equal(sorted_rows(*codes, repeats), expected.T)
