"""What the stages of reading hand to one another."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from alma_models.text import counted


@dataclass(frozen=True)
class Request:
    """What the user said about the files. `roles` has the columns that they named."""

    roles: Mapping[str, Any] = field(default_factory=dict)
    kind: str | None = None
    format: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    empty: str | None = None
    classes: Sequence[Hashable] | None = None
    missing: Sequence[Hashable] | None = None

    def named(self, role: str) -> list[Hashable]:
        """The columns given for a role: none, one or several."""
        given = self.roles.get(role)
        return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


@dataclass
class Log:
    """What was recognised, what the user should know, and what was left out."""

    recognised: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)
    decoded: bool = False  # whether any file was text, to which an encoding applies

    def note(self, notice: str) -> None:
        if notice not in self.notices:
            self.notices.append(notice)

    def count(self, reason: str, rows: int) -> None:
        """`reason` completes "Dropped 3 rows with ..."."""
        if rows:
            self.dropped[reason] += int(rows)

    def drop(self, table: pd.DataFrame, unwanted: Any, reason: str) -> pd.DataFrame:
        """The table without these rows, which are counted."""
        unwanted = np.asarray(unwanted, bool)
        self.count(reason, unwanted.sum())
        return table[~unwanted].reset_index(drop=True) if unwanted.any() else table

    def all_notices(self) -> list[str]:
        drops = (f"Dropped {counted(n, 'row')} with {why}." for why, n in self.dropped.items())
        return [*self.notices, *drops]


def ignored(option: str, reason: str) -> str:
    """The notice for an option that did not act."""
    return f"Ignored {option}=, since {reason}."


class Sheet(NamedTuple):
    """A table from a file, a member of an archive or a sheet of a workbook.

    `name` is for messages, and `stem` names its coder if it has just one. `shape` is "table",
    "grid" where there is no header, or "nested" for the keys and values of nested JSON.
    """

    name: str
    stem: str
    table: pd.DataFrame
    shape: str = "table"
    keys: tuple[Hashable, ...] = ()  # the columns that were a DataFrame's index


class Long(NamedTuple):
    """A long table, the columns that play its roles, and the kind of data that it implies."""

    table: pd.DataFrame
    roles: Mapping[str, Any]
    kind: str | None = None
