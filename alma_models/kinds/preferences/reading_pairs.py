"""From a long table to comparisons, as `docs/preferences.md` describes."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from alma_models.data.choices import NOTHING, ChoiceCodes
from alma_models.data.comparisons import FIRST, SECOND, TIE, Comparisons
from alma_models.errors import AlmaError
from alma_models.kinds.preferences import reading as choices
from alma_models.kinds.preferences.reading import UNKNOWN, column_for
from alma_models.readers.base import Log, ReadOptions, Traits, column_list
from alma_models.readers.columns import find_column, plain, roles_among, usual_columns
from alma_models.readers.files.cells import texts
from alma_models.text import counted, listed

_ROLES = ("first", "second", "coder", "label", "gold", "count")
OPTIONS = (*_ROLES, "missing", "repeats", "label_features")
TRAITS = Traits(
    sides=lambda table, options: pair_columns(table, options.first, options.second),
    check=choices.check,
)

_PAIRS = (
    ("first", "second"),
    ("left", "right"),
    ("modela", "modelb"),
    ("itema", "itemb"),
    ("item1", "item2"),
    ("winner", "loser"),
)
_LABELS = ("label", "winner", "choice", "preferred", "preference", "outcome", "result")
_WORDS = {"first": FIRST, "left": FIRST, "second": SECOND, "right": SECOND}
_TIES = ("tie", "equal", "draw", "tiebothbad")
_WORDS |= dict.fromkeys(_TIES, TIE)
_TIE_FLAG = re.compile(r"(is|was|winner)?(tied?|drawn?|equal)")
_YES, _NO = {"true", "t", "yes", "y", "x", "1", *_TIES}, {"false", "f", "no", "n", "0", ""}
_TOO_MANY_FOR_CHANCE = 20  # wins by the first item, with none by the second
_PEEK = 100  # rows by which a table is recognised


def recognises(table: pd.DataFrame) -> bool:
    """Whether it has columns for a pair, and its labels, if it also has items, choose from it."""
    if not has_pairs(table):
        return False
    if not usual_columns(table, "item"):
        return True
    try:
        from_table(table.head(_PEEK), Log(), ReadOptions())
    except AlmaError:
        return False
    return True


def from_table(table: pd.DataFrame, log: Log, options: ReadOptions) -> Comparisons:
    label, gold, missing = options.label, options.gold, options.missing
    pair = pair_columns(table, options.first, options.second)
    shown, items = choices.code_items(table, pair)
    if label is None and not set(map(plain, table.columns)) & set(_LABELS):
        label = find_column(table, "label", None)
    label = column_for(table, "label", label, _LABELS)
    outcome = _outcomes(table[label], shown, items, pair, missing)
    if (options.label is None or label in pair) and not (outcome == TIE).any():
        outcome[_ties_apart(table.drop(columns=[*pair, label]), label in pair, options, log)] = TIE
    only_first = (outcome == FIRST).sum() >= _TOO_MANY_FOR_CHANCE and SECOND not in outcome
    if only_first and label not in pair:
        log.note(
            "The second item never wins, so the table is taken to list the winner first. If this "
            "is the order of showing, the choices follow position and say nothing of the items."
        )
    stated = np.full_like(outcome, NOTHING)
    if (
        column := find_column(table, "gold", None if "gold" in options.by_item else gold)
    ) is not None:
        stated = _outcomes(table[column], shown, items, pair, missing)
    who, coders = choices.code_coders(table, options.coder)
    codes = ChoiceCodes(
        shown, who, outcome, stated, choices.gold_utilities(gold, items, log.notices)
    )
    faults = {
        "no item": (shown == NOTHING).any(axis=1),
        "no label": outcome == NOTHING,
        "an item compared with itself": shown[:, 0] == shown[:, 1],
    }
    record = choices.assemble(table, codes, items, coders, faults, options, log)
    return Comparisons(**record, ties=bool((record["codes"].label == TIE).any()))


def has_pairs(table: pd.DataFrame) -> bool:
    """Whether two columns have the usual names for a pair."""
    names = set(map(plain, table.columns))
    return any(names >= set(pair) for pair in _PAIRS)


def pair_columns(
    table: pd.DataFrame, first: Hashable | None = None, second: Hashable | None = None
) -> list[Hashable]:
    """The columns of the item that was shown first, and of the other."""
    names = set(map(plain, table.columns))
    usual = [pair for pair in _PAIRS if names >= set(pair)] or _PAIRS
    return [
        column_for(table, "first", first, [pair[0] for pair in usual]),
        column_for(table, "second", second, [pair[1] for pair in usual]),
    ]


def _ties_apart(
    others: pd.DataFrame, winner_first: bool, options: ReadOptions, log: Log
) -> np.ndarray:
    """The rows that another column marks as ties, which a column of winners has no way to say."""
    tied = np.zeros(len(others), bool)
    taken = {*options.column_names, *map(plain, column_list(options.label_features) or ())}
    for name in (name for name in others if plain(name) not in taken):
        is_flag = _TIE_FLAG.fullmatch(plain(name))
        is_outcome = winner_first and (plain(name) in _LABELS or "label" in roles_among([name]))
        if not (is_flag or is_outcome):
            continue
        cells = texts(others, name).str.casefold().str.replace(r"[\s_()]|\.0$", "", regex=True)
        if is_flag and (strange := sorted(set(cells) - _YES - _NO)):
            log.note(
                f"Passed over {name!r}, which has {listed(strange)}. If it marks ties, recode it "
                "as true and false."
            )
        elif (marked := cells.isin(_YES if is_flag else _TIES).to_numpy(bool)).any():
            log.note(f"Took {counted(int(marked.sum()), 'row')} for ties, as {name!r} says.")
            tied |= marked
    return tied


def _outcomes(
    column: pd.Series,
    shown: np.ndarray,
    items: pd.Index,
    pair: Sequence[Hashable],
    missing: Sequence[Hashable],
) -> np.ndarray:
    """Each row's outcome or -1, from the winner's name, a word, or the heading of its column."""
    codes, values, named = choices.code_choices(column, items, missing)
    words = {plain(pair[0]): FIRST, plain(pair[1]): SECOND} | _WORDS
    by_word = np.array([*(words.get(plain(value), UNKNOWN) for value in values), NOTHING])[codes]
    winner = np.append(named, UNKNOWN)[codes]
    by_name = np.select([winner == shown[:, 0], winner == shown[:, 1]], [FIRST, SECOND], UNKNOWN)
    given = (codes != NOTHING) & (shown != NOTHING).all(axis=1) & (shown[:, 0] != shown[:, 1])

    # An item may be called "left" or "draw". The rest of the column shows how that is meant.
    clash = given & (by_name != UNKNOWN) & (by_word != UNKNOWN) & (by_name != by_word)
    uses_names = (given & (by_word == UNKNOWN)).any()
    uses_words = (given & (by_name == UNKNOWN) & (by_word != TIE)).any()
    if clash.any() and uses_names == uses_words:
        raise AlmaError(
            f"In column {column.name!r}, {listed(values[np.unique(codes[clash])])} could be an "
            "item or an outcome. Rename that item."
        )
    likelier, other = (by_word, by_name) if uses_words else (by_name, by_word)
    outcome = np.where(likelier == UNKNOWN, other, likelier)
    if (strange := given & (outcome == UNKNOWN)).any():
        raise AlmaError(
            f"Column {column.name!r} has {listed(values[np.unique(codes[strange])])}, where each "
            "row needs 'first', 'second', 'tie' or the name of one of its two items. Recode "
            "those, or list them in missing= if they mean no label."
        )
    return np.where(given | (codes != NOTHING), outcome.clip(0), NOTHING).astype(np.int32)
