"""The record of who gave which item which label."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from alma_models.data.names import id_text
from alma_models.text import counted, listed, printable

NO_ANSWER = -1


class Codes(NamedTuple):
    """The annotations as positions in `items`, `coders` and `classes`.

    `item`, `coder` and `label` have an entry per label and are sorted in that order, so the order
    of the input's rows leaves no trace. The others have an entry per item; `counts` says how many
    identical items it stands for, and `group` is 0 where there are no groups.
    """

    item: np.ndarray
    coder: np.ndarray
    label: np.ndarray
    gold: np.ndarray
    known: np.ndarray
    counts: np.ndarray
    group: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Annotations:
    """Class labels given by coders to items. Made by `read`, `load` and `simulate`.

    Attributes
    ----------
    items, coders, classes : pandas.Index
        The names, as they were given.
    groups : pandas.Index
        The names of the items' groups, if they have any.
    source : str
        Where the data came from.
    notices : tuple of str
        What was dropped, merged or repeated.
    dropped : mapping
        The number of rows left out, by reason.
    anonymous : bool
        Whether the data are vote counts, which do not say who voted.
    parameters : mapping
        For simulated data, the values that generated them.
    """

    kind: ClassVar[str] = "classes"

    items: pd.Index
    coders: pd.Index
    classes: pd.Index
    codes: Codes
    groups: pd.Index = field(default_factory=lambda: pd.Index([], name="group"))
    source: str = ""
    notices: tuple[str, ...] = ()
    dropped: Mapping[str, int] = field(default_factory=dict)
    anonymous: bool = False
    parameters: Mapping[str, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for array in self.codes:
            array.flags.writeable = False

    def __len__(self) -> int:
        """The number of labels."""
        return int(self.labels_per_item() @ self.codes.counts)

    @property
    def gold(self) -> pd.Series:
        """The answers that score a result, for the items that have one. No model sees them."""
        return self._answers(self.codes.gold, "gold")

    @property
    def known(self) -> pd.Series:
        """The answers that models condition on, for the items that have one."""
        return self._answers(self.codes.known, "known")

    def to_frame(self) -> pd.DataFrame:
        """The long table: a row per label, with any `gold`, `known`, `group` and `count`."""
        codes = self.codes
        table = self.items[codes.item].to_frame(index=False)
        table["coder"] = self.coders[codes.coder]
        table["label"] = self.classes[codes.label]
        for name, answers in (("gold", codes.gold), ("known", codes.known)):
            if (answers != NO_ANSWER).any():
                names = pd.Series(self.classes[answers[codes.item]], dtype=object)
                table[name] = names.where(answers[codes.item] != NO_ANSWER).infer_objects()
        if len(self.groups):
            table["group"] = self.groups[codes.group[codes.item]]
        if (codes.counts != 1).any():
            table["count"] = codes.counts[codes.item]
        return table

    def labels_per_item(self) -> np.ndarray:
        """How many labels each item has."""
        return self._sizes.copy()

    def votes(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Items x classes: the number of labels, or the sum of their `weights`."""
        return tally(self.codes.item, self.codes.label, len(self.items), len(self.classes), weights)

    def usage(self) -> np.ndarray:
        """Coders x classes: how often each coder gave each label."""
        return self._usage.copy()

    def fingerprint(self) -> str:
        """Equal for two data sets that give a model the same observations."""
        digest = hashlib.sha256()
        for array in self.codes._replace(gold=np.empty(0), group=np.empty(0)):
            digest.update(np.ascontiguousarray(array, np.int64).data)
        digest.update(repr([id_text(name) for name in self.classes]).encode())
        return digest.hexdigest()

    def __str__(self) -> str:
        coders = "unnamed coders" if self.anonymous else counted(len(self.coders), "coder")
        return (
            f"{counted(len(self), 'label')} of {counted(int(self.codes.counts.sum()), 'item')} "
            f"by {coders}, in {counted(len(self.classes), 'class', 'classes')}"
        )

    def __repr__(self) -> str:
        lines = [f"Annotations: {self}", f"Classes: {listed(self.classes, 12)}"]
        if len(self.groups):
            lines.append(f"Groups: {listed(self.groups, 12)}")
        if self.source:
            lines.append(f"Source: {self.source}")
        for name, answers in (("Gold", self.codes.gold), ("Known", self.codes.known)):
            if answered := int(self.codes.counts[answers != NO_ANSWER].sum()):
                lines.append(f"{name} answers: {answered:,}")
        return "\n".join(map(printable, [*lines, *self.notices]))

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.diff(np.searchsorted(self.codes.item, np.arange(len(self.items) + 1, dtype="i4")))

    @cached_property
    def _usage(self) -> np.ndarray:
        codes = self.codes
        weights = codes.counts[codes.item] if (codes.counts != 1).any() else None
        table = tally(codes.coder, codes.label, len(self.coders), len(self.classes), weights)
        return table.astype(np.int64)

    def _answers(self, answers: np.ndarray, name: str) -> pd.Series:
        given = answers != NO_ANSWER
        return pd.Series(self.classes[answers[given]], index=self.items[given], name=name)


def tally(
    row: np.ndarray, column: np.ndarray, rows: int, columns: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Count the (row, column) pairs into a table."""
    cell = np.multiply(row, columns, dtype=np.int64)
    cell += column
    return np.bincount(cell, weights, rows * columns).reshape(rows, columns)
