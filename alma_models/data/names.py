"""Names of items and coders: any hashable value, kept as it is and put in a fixed order."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from alma_models.errors import AlmaError

Answers: TypeAlias = Mapping[Hashable, Hashable] | pd.Series  # by item


def id_text(name: object) -> str:
    """What a name is matched by: 7, 7.0 and "7" are the same, and "007" is another."""
    if isinstance(name, tuple):
        return str(tuple(map(id_text, name)))
    if isinstance(name, float | np.floating) and float(name).is_integer():
        return str(int(name))
    return str(name)


def as_index(names: Iterable[Hashable], name: str | None = None) -> pd.Index:
    """An index of exactly these values: tuples stay tuples, and 1 beside 1.5 stays whole."""
    values = list(names)
    mixed = len({type(value) for value in values}) > 1
    return pd.Index(values, dtype=object if mixed else None, name=name, tupleize_cols=False)


def locate(wanted: Iterable[Hashable], among: pd.Index) -> np.ndarray:
    """The position of each wanted name, or -1."""
    if isinstance(wanted, pd.Index) and wanted.equals(among):
        return np.arange(len(among))
    position = {id_text(name): index for index, name in enumerate(among)}
    return np.array([position.get(id_text(name), -1) for name in wanted], dtype=np.int64)


def extended(known: pd.Index, given: pd.Index) -> tuple[pd.Index, np.ndarray]:
    """The known names followed by the new ones, and where each given name is among them."""
    position = locate(given, known)
    unseen = position < 0
    position[unseen] = len(known) + np.arange(unseen.sum())
    return known.append(given[unseen]) if unseen.any() else known, position


def factorize(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Codes and distinct values, with -1 for None and NaN."""
    if isinstance(column.dtype, pd.CategoricalDtype):  # already coded, so nothing is hashed
        codes, values = column.cat.codes.to_numpy(), column.cat.categories
        used = np.zeros(len(values) + 1, bool)
        for rows in np.split(codes, [len(codes) // 20]):  # a few often show that all are used
            used[rows] = True
            if used[:-1].all():
                return codes.astype(np.int32), values
        return recode(codes, used[:-1].cumsum() - 1), values[used[:-1]]
    try:
        codes, values = pd.factorize(column)
    except TypeError as error:
        raise AlmaError(
            f"Column {column.name!r} holds lists or other values that cannot be names. "
            "Give each cell one text or number."
        ) from error
    return codes.astype(np.int32), values


def recode(codes: np.ndarray, new_code: np.ndarray) -> np.ndarray:
    """`new_code[codes]`, where -1 stays -1."""
    if np.array_equal(new_code, np.arange(len(new_code))):
        return codes.astype(np.int32)
    return np.concatenate([new_code, [-1]]).astype(np.int32)[codes]


def code_names(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each row's position among the column's sorted names, or -1 where it is blank."""
    codes, names = factorize(column)
    if pd.api.types.is_numeric_dtype(names) or pd.api.types.is_datetime64_any_dtype(names):
        order = names.argsort()
        return recode(codes, np.argsort(order)), names[order]
    if isinstance(names.dtype, pd.StringDtype):
        order = _natural_argsort(pa.table({"name": names})["name"].combine_chunks())
        order = order[np.asarray(names.str.strip() != "")[order]]
        position = np.full(len(names), -1)
        position[order] = np.arange(len(order))
        return recode(codes, position), names[order]
    texts = [name if type(name) is str else id_text(name) for name in names.tolist()]
    # Where 7 and "7" both occur, the text gives the name, whichever row came first.
    owner = {text: index for index, text in enumerate(texts) if text.strip()}
    if len(owner) < len(texts):
        owner |= {name: i for i, name in enumerate(names) if type(name) is str and name in owner}
    ordered = natural_order(owner)
    position = pd.Index(ordered, dtype=object).get_indexer(pd.Index(texts, dtype=object))
    return recode(codes, position), names[[owner[text] for text in ordered]]


def code_keys(columns: pd.DataFrame) -> tuple[np.ndarray, pd.Index]:
    """`code_names` for a key that spans several columns."""
    parts = [code_names(column) for _, column in columns.items()]
    if len(parts) == 1:
        return parts[0]
    stacked = np.column_stack([codes for codes, _ in parts])
    complete = (stacked >= 0).all(axis=1)
    keys, inverse = np.unique(stacked[complete], axis=0, return_inverse=True)
    codes = np.full(len(columns), -1, np.int32)
    codes[complete] = inverse
    return codes, multi_index([names for _, names in parts], keys.T, map(str, columns.columns))


def multi_index(levels: Any, codes: Any, names: Iterable[Hashable]) -> pd.MultiIndex:
    """From an index and an array of codes for each level, which pandas' stubs do not allow."""
    return pd.MultiIndex(levels, codes, names=list(names))


def outer_codes(names: pd.Index) -> np.ndarray:
    """The code of each name's first key, such as its document, or 0 if names have just one."""
    return names.codes[0] if isinstance(names, pd.MultiIndex) else np.zeros(len(names), np.int32)


def natural_order(texts: Iterable[str]) -> list[str]:
    """Sorted so that `item9` comes before `item10`."""
    ordered = sorted(texts)
    ordered.sort(key=len)
    ordered.sort(key=lambda text: text.rstrip("0123456789"))
    return ordered


def _natural_argsort(texts: pa.Array) -> np.ndarray:
    """`natural_order` for millions of names. Numbers sort much faster than texts do."""
    if not len(texts):
        return np.empty(0, np.int64)
    stems = pc.utf8_rtrim(texts, "0123456789")
    if not pc.any(pc.not_equal(stems, stems[0])).as_py():
        ends = pc.binary_replace_slice(texts, 0, len(stems[0].as_py().encode()), "1")
        if pc.max(pc.binary_length(ends)).as_py() <= 18:
            return np.argsort(ends.cast(pa.int64()).to_numpy())
    starts = pc.binary_slice(pc.ascii_rpad(stems, 8, "\0").cast(pa.large_binary()), 0, 8)
    start = np.frombuffer(starts.cast(pa.binary(8)).buffers()[1], ">u8", len(texts)).astype("u8")
    order = np.argsort(start)
    same = start[order[1:]] == start[order[:-1]]
    tied = np.append(same, False) | np.append(False, same)
    keys = pa.table({"stem": stems, "length": pc.utf8_length(texts), "text": texts})
    within = pc.sort_indices(keys.take(order[tied]), [(k, "ascending") for k in keys.column_names])
    order[tied] = order[tied][within.to_numpy()]
    return order
