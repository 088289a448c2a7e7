"""From columns of names to validated `Annotations`, counting every row that is left out."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from alma_models.data.annotations import NO_ANSWER, Annotations, Codes
from alma_models.data.classes import code_answers, code_labels, declared_order
from alma_models.data.names import as_index, code_keys, code_names, locate, recode
from alma_models.errors import AlmaError, require_choice
from alma_models.text import counted, listed

REPEATS = ("keep", "first", "last", "distinct")
MOST_CLASSES = 1000

Answers: TypeAlias = Mapping[Hashable, Hashable] | pd.Series


class Columns(NamedTuple):
    """A long table's columns by role. Without `coder` the labels are anonymous votes."""

    item: pd.DataFrame
    coder: pd.Series | None
    label: pd.Series
    gold: pd.Series | None = None
    known: pd.Series | None = None
    group: pd.Series | None = None
    counts: pd.Series | None = None
    wide: bool = False  # if so, these rows were the cells of a wide table


def build(
    columns: Columns,
    *,
    gold: Answers | None = None,
    known: Answers | None = None,
    group: Answers | None = None,
    classes: Sequence[Hashable] | None = None,
    missing: Sequence[Hashable] = (),
    repeats: str = "keep",
    source: str = "",
) -> Annotations:
    """Code and check a long table. `gold`, `known` and `group` go by item name."""
    require_choice("repeats option", repeats, REPEATS)
    anonymous = columns.coder is None
    if anonymous and repeats != "keep":
        raise AlmaError("Vote counts name no coders, so they have no repeats. Leave repeats= out.")
    item, items = code_keys(columns.item)
    if columns.coder is None:
        coder, coders = np.zeros_like(item), pd.Index(["anyone"])
    else:
        coder, coders = code_names(columns.coder)
    named = (item >= 0) & (coder >= 0)
    # A row that is dropped must not add a class.
    labels = columns.label if named.all() else columns.label.astype(object).where(named)
    scale = declared_order(columns.label, missing)
    label, class_names, notices = code_labels(labels, classes, missing, scale)
    _require_few_classes(class_names, columns.label.name)
    if not (label >= 0).any():
        raise AlmaError(
            f"{source or 'The table'} has no row with an item, a coder and a label. "
            "Check that item=, coder= and label= name the right columns."
        )

    answers = {}
    for role, column, by_name in (("gold", columns.gold, gold), ("known", columns.known, known)):
        owner = item
        if by_name is not None:
            owner, column = answers_by_item(by_name, items, role, notices)
        answers[role] = np.full(len(items), NO_ANSWER, np.int32)
        if column is not None:
            coded = code_answers(column, class_names, missing, role)
            answers[role] = one_per_item(owner, coded, items, f"{role} answer")
    counts = _counts(columns.counts, item, items)
    stated = (
        (item, columns.group) if group is None else answers_by_item(group, items, "group", notices)
    )
    member, groups = _groups(*stated, items)

    dropped = {
        "no item": int((item < 0).sum()),
        "no coder": int(((item >= 0) & (coder < 0)).sum()),
        "no label": int((named & (label < 0)).sum()),
    }
    if any(dropped.values()):
        item, coder, label = item[label >= 0], coder[label >= 0], label[label >= 0]
        active = np.bincount(coder, minlength=len(coders)) > 0
        coder, coders = recode(coder, active.cumsum() - 1), coders[active]

    rows = len(label)
    item, coder, label = _sorted(item, coder, label, len(coders), len(class_names), repeats)
    dropped["a repeated label"] = rows - len(label)
    dropped = {reason: number for reason, number in dropped.items() if number}
    unit = "cell" if columns.wide else "row"
    notices += [f"Dropped {counted(n, unit)} with {reason}." for reason, n in dropped.items()]
    if not anonymous and (again := np.sum((item[1:] == item[:-1]) & (coder[1:] == coder[:-1]))):
        notices.append(
            f"Kept {counted(int(again), 'repeat')}, where a coder labelled an item again. "
            "To keep one label of each, set repeats= to 'first' or 'last'."
        )
    if bare := len(items) - 1 - np.count_nonzero(np.diff(item)):
        notices.append(f"Kept {counted(int(bare), 'item')} with no label.")
    return Annotations(
        items=items if items.nlevels > 1 else items.rename("item"),
        coders=coders.rename("coder"),
        classes=class_names,
        codes=Codes(item, coder, label, answers["gold"], answers["known"], counts, member),
        groups=groups,
        order_guessed=classes is None and not scale,
        source=source,
        notices=tuple(notices),
        dropped=dropped,
        anonymous=anonymous,
    )


def whole_numbers(cells: pd.Series, what: str, least: int) -> np.ndarray:
    """A column of counts as integers."""
    numbers = pd.to_numeric(cells.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    wrong = ~((numbers >= least) & (numbers < 2**53) & (numbers == np.round(numbers)))
    if wrong.any():
        raise AlmaError(
            f"{what} must be whole numbers of at least {least}, but they include "
            f"{listed(cells[wrong].unique())}. Correct those cells or remove their rows."
        )
    return numbers.astype(np.int64)


def _sorted(
    item: np.ndarray, coder: np.ndarray, label: np.ndarray, coders: int, classes: int, repeats: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows in their one fixed order, less the repeats that are not wanted."""
    coder_bits, label_bits = coders.bit_length(), classes.bit_length()
    key = np.left_shift(item, coder_bits, dtype=np.int64)
    key |= coder
    if repeats in ("first", "last"):
        wanted = ~pd.Series(key).duplicated(keep=repeats).to_numpy()
        key, label = key[wanted], label[wanted]
    key <<= label_bits
    key |= label
    key.sort()
    if repeats == "distinct":
        key = key[np.diff(key, prepend=-1) > 0]
    label = key.astype(np.int32) & (1 << label_bits) - 1
    key >>= label_bits
    coder = key.astype(np.int32) & (1 << coder_bits) - 1
    key >>= coder_bits
    return key.astype(np.int32), coder, label


def answers_by_item(
    answers: Answers, items: pd.Index, role: str, notices: list[str]
) -> tuple[np.ndarray, pd.Series]:
    names = as_index(answers.keys())
    values = pd.Series([value for _, value in answers.items()], dtype=object, name=role)
    owner = locate(names, items)
    strays = names[(owner < 0) & values.notna().to_numpy()]
    if len(strays) and (owner < 0).all():
        raise AlmaError(
            f"None of the {role} answers is for an item of the data: they name {listed(strays)}, "
            f"and the items are {listed(items)}. Key them by the items' names."
        )
    if len(strays):
        notices.append(
            f"Ignored the {role} answers of {counted(len(strays), 'item')} "
            f"that the data lack: {listed(strays)}."
        )
    return owner, values.where(owner >= 0)


def one_per_item(item: np.ndarray, values: np.ndarray, items: pd.Index, what: str) -> np.ndarray:
    given = (item >= 0) & (values >= 0)
    item, values = item[given], values[given]
    result = np.full(len(items), NO_ANSWER, values.dtype)
    result[item] = values
    if (conflict := result[item] != values).any():
        raise AlmaError(
            f"The items {listed(items[np.unique(item[conflict])])} have more than one {what}. "
            "Give each item one, or check that item= names the right column."
        )
    return result


def _groups(
    item: np.ndarray, column: pd.Series | None, items: pd.Index
) -> tuple[np.ndarray, pd.Index]:
    if column is None:
        return np.zeros(len(items), np.int32), pd.Index([], name="group")
    codes, names = code_names(
        column if (item >= 0).all() else column.astype(object).where(item >= 0)
    )
    member = one_per_item(item, codes, items, "group")
    if (member < 0).any():
        raise AlmaError(
            f"The items {listed(items[member < 0])} have no group. "
            "Give every item one, such as 'other'."
        )
    return member, names.rename("group")


def _counts(column: pd.Series | None, item: np.ndarray, items: pd.Index) -> np.ndarray:
    if column is None:
        return np.ones(len(items), np.int64)
    numbers = whole_numbers(column[item >= 0], "The counts of patterns", least=1)
    return one_per_item(item[item >= 0], numbers, items, "count")


def _require_few_classes(classes: pd.Index, column: Hashable) -> None:
    if len(classes) > MOST_CLASSES:
        raise AlmaError(
            f"Column {column!r} has {len(classes):,} different labels, such as "
            f"{listed(classes, 3)}; the limit is {MOST_CLASSES:,} classes. "
            "Name the column of class labels with label=."
        )
