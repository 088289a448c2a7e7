"""From a long table to numeric ratings."""

import numpy as np
import pandas as pd

from alma_models.data.numbers import as_numbers
from alma_models.data.ratings import RatingCodes, Ratings, usual_range
from alma_models.readers.base import Log, ReadOptions, Traits
from alma_models.readers.rows import Rows, one_per_item
from alma_models.text import counted, listed

OPTIONS = ("item", "coder", "label", "gold", "known", "missing", "repeats")
TRAITS = Traits(wide=True)


def recognises(table: pd.DataFrame) -> bool:
    """Never: numbers are classes, unless the user or the model asks for ratings."""
    return False


def from_table(table: pd.DataFrame, log: Log, options: ReadOptions) -> Ratings:
    missing, notices = options.missing, log.notices
    rows = Rows.of(table, options, notices)
    label, numbers = pd.factorize(as_numbers(rows.label, missing, "ratings", notices), sort=True)
    kept, coders, dropped = rows.kept(label, options.repeats_among(), log.source, notices)
    answers = dict.fromkeys(("gold", "known"), np.full(len(rows.items), np.nan))
    for role, (owner, cells) in rows.facts.items():
        code, values = pd.factorize(as_numbers(cells, missing, f"{role} answers", notices))
        own = one_per_item(owner, code, rows.items, f"{role} answer")
        answers[role] = np.append(values, np.nan)[own]
    codes = RatingCodes(*kept[:2], numbers[kept[2]], **answers)

    low, high = usual_range(codes.label)
    if len(far := codes.label[(codes.label < low) | (codes.label > high)]):
        examples = [f"{number:.10g}" for number in pd.Series(far).value_counts().index[:3]]
        notices.append(
            f"Kept {counted(len(far), 'rating')} far from the rest, such as {listed(examples)}. "
            "If a number means no rating, say so with missing=."
        )
    return Ratings(items=rows.items, coders=coders, codes=codes, source=log.source, dropped=dropped)
