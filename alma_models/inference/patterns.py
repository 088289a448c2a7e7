"""Finding the items that received identical labels, so that they are computed once."""

import numpy as np
import pandas as pd

from alma_models.data import Annotations
from alma_models.data.expansion import rows_of


def find_patterns(data: Annotations) -> tuple[np.ndarray, np.ndarray]:
    """Each item's pattern, and the first item with each pattern."""
    codes = data.codes
    sizes = data.labels_per_item()
    ends = sizes.cumsum()
    cell = codes.coder * np.int32(len(data.classes)) + codes.label
    rng = np.random.default_rng(0)
    of_cell = rng.integers(2**64, size=len(data.coders) * len(data.classes), dtype=np.uint64)
    facts = codes.known + codes.group * np.int64(len(data.classes) + 1) + 1
    of_facts = rng.integers(2**64, size=facts.max() + 1, dtype=np.uint64)
    running = np.zeros(len(cell) + 1, np.uint64)
    np.cumsum(of_cell[cell], out=running[1:])
    pattern, _ = pd.factorize(running[ends] - running[ends - sizes] + of_facts[facts])
    first = np.flatnonzero(np.diff(np.maximum.accumulate(pattern), prepend=-1))

    # Equal hashes almost surely mean equal labels; make certain.
    copies = np.flatnonzero(first[pattern] != np.arange(len(pattern)))
    originals = first[pattern[copies]]
    if np.array_equal(facts[copies], facts[originals]) and np.array_equal(
        cell[rows_of(copies, sizes)], cell[rows_of(originals, sizes)]
    ):
        return pattern, first
    return np.arange(len(pattern)), np.arange(len(pattern))
