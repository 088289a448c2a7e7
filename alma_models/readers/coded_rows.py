"""The rows of a long table whose labels are not single classes: whose they are, and which stay."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from alma_models.data.building import REPEATS, answers_by_item
from alma_models.data.names import code_keys, code_names, recode
from alma_models.errors import AlmaError, require_choice
from alma_models.readers.layouts import long_table
from alma_models.text import counted


class Rows(NamedTuple):
    """`item` and `coder` are positions, or -1. `answers` has, for gold and known if they are
    given, the items' positions and their cells."""

    item: np.ndarray
    coder: np.ndarray
    label: pd.Series
    items: pd.Index
    coders: pd.Index
    answers: dict[str, tuple[np.ndarray, pd.Series]]

    @classmethod
    def of(cls, table: pd.DataFrame, notices: list[str], **roles: Any) -> "Rows":
        """From the user's choice of `item`, `coder`, `label`, `gold` and `known`."""
        by_item = {k: v for k, v in roles.items() if isinstance(v, Mapping | pd.Series)}
        columns = long_table(table, roles | dict.fromkeys([*by_item, "group", "count"]), notices)
        assert columns.coder is not None
        (item, items), (coder, coders) = code_keys(columns.item), code_names(columns.coder)
        stated = {"gold": columns.gold, "known": columns.known}
        answers = {role: (item, cells) for role, cells in stated.items() if cells is not None}
        answers |= {
            role: answers_by_item(given, items, role, notices) for role, given in by_item.items()
        }
        items = items if items.nlevels > 1 else items.rename("item")
        return cls(item, coder, columns.label, items, coders.rename("coder"), answers)

    @property
    def named(self) -> np.ndarray:
        return (self.item >= 0) & (self.coder >= 0)

    def kept(
        self, label: np.ndarray, repeats: str, source: str, notices: list[str]
    ) -> tuple[tuple[np.ndarray, np.ndarray, np.ndarray], pd.Index, dict[str, int]]:
        """Given a number for each label, or NaN: the usable rows in their one fixed order, the
        coders who have any, and how many rows were left out for each reason."""
        require_choice("repeats option", repeats, REPEATS)
        usable = self.named & ~np.isnan(label)
        if not usable.any():
            raise AlmaError(
                f"{source or 'The table'} has no row with an item, a coder and a label. "
                "Check that item=, coder= and label= name the right columns."
            )
        rows = pd.DataFrame({"item": self.item, "coder": self.coder, "label": label})[usable]
        if repeats == "distinct":
            rows = rows.drop_duplicates()
        elif repeats != "keep":
            rows = rows.drop_duplicates(["item", "coder"], keep=repeats)
        dropped = {
            "no item": (self.item < 0).sum(),
            "no coder": ((self.item >= 0) & (self.coder < 0)).sum(),
            "no label": (self.named & ~usable).sum(),
            "a repeated label": usable.sum() - len(rows),
        }
        dropped = {reason: int(number) for reason, number in dropped.items() if number}
        notices += [f"Dropped {counted(n, 'row')} with {reason}." for reason, n in dropped.items()]
        if again := int(rows.duplicated(["item", "coder"]).sum()):
            notices.append(
                f"Kept {counted(again, 'repeat')}, where a coder labelled an item again. "
                "To keep one label of each, set repeats= to 'first' or 'last'."
            )
        if bare := len(self.items) - rows["item"].nunique():
            notices.append(f"Kept {counted(bare, 'item')} with no label.")
        item, coder, label = (cells.to_numpy() for _, cells in rows.sort_values(list(rows)).items())
        active = np.bincount(coder, minlength=len(self.coders)) > 0
        return (item, recode(coder, active.cumsum() - 1), label), self.coders[active], dropped
