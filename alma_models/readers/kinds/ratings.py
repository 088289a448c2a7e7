"""From a table to numeric ratings."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from alma_models.data.building import REPEATS, Answers, answers_by_item, one_per_item
from alma_models.data.names import code_keys, code_names, recode
from alma_models.data.numbers import as_numbers
from alma_models.data.ratings import RatingCodes, Ratings, usual_range
from alma_models.errors import AlmaError, require_choice
from alma_models.readers.columns import usual_columns
from alma_models.readers.layouts import long_table
from alma_models.text import counted, listed


def from_table(
    table: pd.DataFrame,
    source: str,
    notices: list[str],
    *,
    item: Hashable | Sequence[Hashable] | None = None,
    coder: Hashable | None = None,
    label: Hashable | None = None,
    gold: Hashable | Answers | None = None,
    known: Hashable | Answers | None = None,
    missing: Sequence[Hashable] = (),
    repeats: str = "keep",
    format: str = "long",
) -> Ratings:
    """See `read`."""
    require_choice("format of ratings", format, ["long"])
    require_choice("repeats option", repeats, REPEATS)
    if label is None and not usual_columns(table, "label"):
        label = next((name for name in table if str(name).casefold() in ("score", "value")), None)
    answers = {"gold": gold, "known": known}
    by_item = {role: a for role, a in answers.items() if isinstance(a, Mapping | pd.Series)}
    roles = {"item": item, "coder": coder, "label": label, "group": None, "count": None}
    roles |= {role: None if role in by_item else column for role, column in answers.items()}
    columns = long_table(table, roles, notices)
    assert columns.coder is not None
    (owner, items), (author, coders) = code_keys(columns.item), code_names(columns.coder)
    rows = pd.DataFrame({"item": owner, "coder": author})
    rows["label"] = as_numbers(columns.label, missing, "ratings", notices)

    def answered(role: str, column: pd.Series | None) -> np.ndarray:
        whose = owner
        if role in by_item:
            whose, column = answers_by_item(by_item[role], items, role, notices)
        if column is None:
            return np.full(len(items), np.nan)
        codes, values = pd.factorize(as_numbers(column, missing, f"{role} answers", notices))
        return np.append(values, np.nan)[one_per_item(whose, codes, items, f"{role} answer")]

    per_item = answered("gold", columns.gold), answered("known", columns.known)
    rows, dropped = _kept(rows, repeats)
    if rows.empty:
        raise AlmaError(
            f"{source or 'The table'} has no row with an item, a coder and a rating. "
            "Check that item=, coder= and label= name the right columns."
        )
    active = np.bincount(rows["coder"], minlength=len(coders)) > 0
    author = recode(rows["coder"].to_numpy(), active.cumsum() - 1)
    data = Ratings(
        items=items if items.nlevels > 1 else items.rename("item"),
        coders=coders[active].rename("coder"),
        codes=RatingCodes(rows["item"].to_numpy(), author, rows["label"].to_numpy(), *per_item),
        source=source,
        dropped=dropped,
    )
    notices += [f"Dropped {counted(n, 'row')} with {reason}." for reason, n in dropped.items()]
    notices += _oddities(data)
    return data


def _kept(rows: pd.DataFrame, repeats: str) -> tuple[pd.DataFrame, dict[str, int]]:
    """The usable rows in their one fixed order, and the number left out for each reason."""
    faults = {
        "no item": rows["item"] < 0,
        "no coder": rows["coder"] < 0,
        "no label": rows["label"].isna(),
    }
    dropped, usable = {}, np.ones(len(rows), bool)
    for reason, faulty in faults.items():
        dropped[reason] = int((usable & faulty).sum())
        usable &= ~faulty.to_numpy()
    rows = rows[usable]
    if repeats == "distinct":
        rows = rows.drop_duplicates()
    elif repeats != "keep":
        rows = rows.drop_duplicates(["item", "coder"], keep=repeats)
    dropped["a repeated label"] = int(usable.sum()) - len(rows)
    return rows.sort_values(list(rows)), {reason: n for reason, n in dropped.items() if n}


def _oddities(data: Ratings) -> list[str]:
    item, coder, label = data.codes[:3]
    notices = []
    if again := int(np.sum((item[1:] == item[:-1]) & (coder[1:] == coder[:-1]))):
        notices.append(
            f"Kept {counted(again, 'repeat')}, where a coder labelled an item again. "
            "To keep one label of each, set repeats= to 'first' or 'last'."
        )
    if bare := int((data.labels_per("item") == 0).sum()):
        notices.append(f"Kept {counted(bare, 'item')} with no label.")
    low, high = usual_range(label)
    if len(far := label[(label < low) | (label > high)]):
        examples = [f"{number:.10g}" for number in pd.Series(far).value_counts().index[:3]]
        notices.append(
            f"Kept {counted(len(far), 'rating')} far from the rest, such as {listed(examples)}. "
            "If a number means no rating, say so with missing=."
        )
    return notices
