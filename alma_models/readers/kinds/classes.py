"""From a table to class labels."""

from collections.abc import Hashable, Mapping, Sequence

import pandas as pd

from alma_models.data import Annotations
from alma_models.data.building import Answers, build
from alma_models.data.classes import class_key
from alma_models.errors import require_choice
from alma_models.readers.columns import usual_columns
from alma_models.readers.layouts import LAYOUTS
from alma_models.text import listed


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
    group: Hashable | Answers | None = None,
    count: Hashable | None = None,
    classes: Sequence[Hashable] | None = None,
    missing: Sequence[Hashable] = (),
    repeats: str = "keep",
    format: str = "long",
) -> Annotations:
    """See `read`."""
    require_choice("format", format, LAYOUTS)
    answers = {"gold": gold, "known": known, "group": group}
    by_item = {role: a for role, a in answers.items() if isinstance(a, Mapping | pd.Series)}
    roles = {"item": item, "coder": coder, "label": label, "count": count}
    roles |= {role: None if role in by_item else column for role, column in answers.items()}
    columns = LAYOUTS[format](table, roles, notices)
    if columns.counts is None and (unused := usual_columns(table, "count")):
        notices.append(f"Each row was counted once. If {listed(unused)} counts them, set count=.")
    if classes is None and columns.coder is None:
        absent = set(map(class_key, missing))
        classes = [name for name in columns.label.cat.categories if class_key(name) not in absent]
    return build(
        columns,
        gold=by_item.get("gold"),
        known=by_item.get("known"),
        group=by_item.get("group"),
        classes=classes,
        missing=missing,
        repeats=repeats,
        source=source,
    )
