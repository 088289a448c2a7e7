"""From a table to numeric ratings."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from alma_models.data.building import Answers, one_per_item
from alma_models.data.numbers import as_numbers
from alma_models.data.ratings import RatingCodes, Ratings, usual_range
from alma_models.readers.coded_rows import Rows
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
) -> Ratings:
    """See `read`."""
    rows = Rows.of(table, notices, item=item, coder=coder, label=label, gold=gold, known=known)
    numbers = as_numbers(rows.label, missing, "ratings", notices)
    kept, coders, dropped = rows.kept(numbers, repeats, source, notices)
    answers = dict.fromkeys(("gold", "known"), np.full(len(rows.items), np.nan))
    for role, (owner, cells) in rows.answers.items():
        code, values = pd.factorize(as_numbers(cells, missing, f"{role} answers", notices))
        own = one_per_item(owner, code, rows.items, f"{role} answer")
        answers[role] = np.append(values, np.nan)[own]
    codes = RatingCodes(*kept, **answers)

    low, high = usual_range(codes.label)
    if len(far := codes.label[(codes.label < low) | (codes.label > high)]):
        examples = [f"{number:.10g}" for number in pd.Series(far).value_counts().index[:3]]
        notices.append(
            f"Kept {counted(len(far), 'rating')} far from the rest, such as {listed(examples)}. "
            "If a number means no rating, say so with missing=."
        )
    return Ratings(items=rows.items, coders=coders, codes=codes, source=source, dropped=dropped)
