"""Millions of cells as codes and distinct texts, without ever holding all of them as text."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_FEW = 2000
_POWERS = 10 ** np.arange(18)


class Numbered(NamedTuple):
    """Cells such as `item_07`. A 1 is put before each number, which keeps 07 from 7."""

    stem: str
    numbers: np.ndarray

    def texts(self) -> pa.Array:
        return pc.binary_replace_slice(pa.array(self.numbers).cast(pa.string()), 0, 1, self.stem)


Part: TypeAlias = Numbered | pa.Array


def compact(cells: pa.Array) -> Part:
    """A stretch of a column in the form that is quickest to join with the others."""
    if len(cells) < _FEW:
        return cells
    distinct = len(pc.unique(cells[:_FEW]))
    if distinct > _FEW / 20 and (numbered := _numbered(cells)):
        return numbered
    return cells if distinct > 0.95 * _FEW else pc.dictionary_encode(cells)


def coded(parts: Sequence[Part]) -> tuple[np.ndarray, pa.Array]:
    """Each cell's code, and the distinct texts."""
    numbered = [part for part in parts if isinstance(part, Numbered)]
    if len({part.stem for part in numbered}) == 1 and len(numbered) == len(parts):
        codes, numbers = _coded_numbers(np.concatenate([part.numbers for part in numbered]))
        return codes, Numbered(numbered[0].stem, numbers).texts()
    arrays = [part.texts() if isinstance(part, Numbered) else part for part in parts]
    if arrays and all(isinstance(part, pa.DictionaryArray) for part in arrays):
        whole = pa.chunked_array(arrays).unify_dictionaries().combine_chunks()
    else:
        texts = pa.chunked_array([part.cast(pa.large_string()) for part in arrays], "large_string")
        whole = pc.dictionary_encode(texts).combine_chunks()
    return whole.indices.to_numpy(), whole.dictionary


def _numbered(cells: pa.Array) -> Numbered | None:
    stem = cells[0].as_py().rstrip("0123456789")
    if stem and pc.starts_with(cells, stem).false_count:
        return None
    ends = pc.binary_replace_slice(cells, 0, len(stem.encode()), "") if stem else cells
    digits = pc.binary_length(ends).to_numpy()
    if pc.ascii_is_decimal(ends).false_count or digits.max() >= len(_POWERS):
        return None
    numbers = ends.cast(pa.int64()).to_numpy() + _POWERS[digits]
    return Numbered(stem, numbers.astype(np.int32) if digits.max() <= 9 else numbers)


def _coded_numbers(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if numbers.max() > 4 * len(numbers):
        return pd.factorize(numbers)
    present = np.zeros(numbers.max() + 1, bool)
    present[numbers] = True
    distinct = present.nonzero()[0]
    code = np.empty(len(present), np.int32)
    code[distinct] = np.arange(len(distinct))
    return code[numbers], distinct
