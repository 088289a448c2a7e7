"""The record of who gave which item which set of classes."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from alma_models.data.annotations import Annotations, Codes
from alma_models.data.base import NO_ANSWER, ItemLabels, digest
from alma_models.data.consensus import ROUNDING
from alma_models.data.expansion import rows_of
from alma_models.data.names import id_text
from alma_models.text import counted, listed

VERDICTS = pd.Index(["absent", "present"])


class SetCodes(NamedTuple):
    """`item` and `coder` are sorted positions, and `label` has a row of 0s and 1s for each, with a
    column per class. `gold` and `known` have such a row per item, or one of -1s."""

    item: np.ndarray
    coder: np.ndarray
    label: np.ndarray
    gold: np.ndarray
    known: np.ndarray


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Verdicts(Annotations):
    """A yes-or-no question for each item and class. The classes are the questions' groups."""

    units: ClassVar[tuple[str, ...]] = ("item",)

    asked_of: pd.Index

    @property
    def item_edges(self) -> np.ndarray:
        return np.arange(len(self.asked_of) + 1) * len(self.groups)

    def observations(self, unit: str) -> pd.Series:
        return super().observations(unit).iloc[:: len(self.groups)].set_axis(self.asked_of)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LabelSets(ItemLabels):
    """Sets of classes given by coders to items. It has the attributes of `Data`, and this.

    Attributes
    ----------
    classes : pandas.Index
    """

    kind: ClassVar[str] = "label_sets"
    units: ClassVar[tuple[str, ...]] = ("item",)
    also_serves: ClassVar[tuple[str, ...]] = ("classes",)

    classes: pd.Index
    codes: SetCodes

    @property
    def gold(self) -> pd.Series:
        """The sets that score a result, for the items that have one. No model sees them."""
        return self.as_sets(self.codes.gold).set_axis(self.items).rename("gold").dropna()

    @property
    def known(self) -> pd.Series:
        """The sets that models condition on, for the items that have one."""
        return self.as_sets(self.codes.known).set_axis(self.items).rename("known").dropna()

    @cached_property
    def modelled(self) -> Verdicts:
        """Each set is a yes for its classes, and a no for the others."""
        codes, sizes, width = self.codes, self.labels_per("item"), len(self.classes)
        owner, group = np.indices((len(self.items), width), np.int32).reshape(2, -1)
        rows = rows_of(owner, sizes)
        question = np.arange(len(owner), dtype=np.int32).repeat(sizes[owner])
        label = codes.label[rows, group[question]].astype(np.int32)
        order = np.lexsort((label, codes.coder[rows], question))
        gold, known = (answers.ravel().astype(np.int32) for answers in (codes.gold, codes.known))
        once = np.ones(len(owner), np.int64)
        keys = self.items[owner].to_frame(index=False).assign(**{"class": self.classes[group]})
        return Verdicts(
            items=pd.MultiIndex.from_frame(keys),
            coders=self.coders,
            classes=VERDICTS,
            groups=self.classes.rename("group"),
            codes=Codes(question, codes.coder[rows[order]], label[order], gold, known, once, group),
            features=self.features and self.features.take(owner),
            coder_features=self.coder_features,
            asked_of=self.items,
        )

    def as_sets(self, rows: np.ndarray) -> pd.Series:
        """Rows of 0s and 1s as tuples of classes, and rows of -1s as None."""
        names = self.classes.to_numpy(object)
        sets = [None if row[0] == NO_ANSWER else tuple(names[row == 1]) for row in rows]
        return pd.Series(sets, dtype=object)

    def answer_tables(
        self, present: np.ndarray, tie_margin: float
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """`labels` and `probabilities`, from the probability of each of the modelled questions."""
        present = np.reshape(present, (len(self.items), -1))
        lead = 2 * present - 1
        labels = {
            "label": self.as_sets(lead > ROUNDING).to_numpy(),
            "confidence": np.maximum(present, 1 - present).prod(axis=1),
            "tie": (np.abs(lead) <= tie_margin).any(axis=1),
        }
        return pd.DataFrame(labels, self.items), pd.DataFrame(present, self.items, self.classes)

    def to_frame(self) -> pd.DataFrame:
        """The long table: a row per set, as a tuple, with any `gold` and `known`."""
        table = self._keys().assign(label=self.as_sets(self.codes.label))
        for role in self._answer_roles():
            table[role] = self.as_sets(getattr(self.codes, role)).to_numpy()[self.codes.item]
        return table

    def fingerprint(self) -> str:
        observed = self.codes._replace(gold=np.empty(0))
        return digest(self.kind, *observed, [id_text(name) for name in self.classes])

    def __str__(self) -> str:
        return (
            f"{counted(len(self), 'label set')} of {counted(len(self.items), 'item')} by "
            f"{counted(len(self.coders), 'coder')}, in "
            f"{counted(len(self.classes), 'class', 'classes')}"
        )

    def _details(self) -> list[str]:
        sizes = self.codes.label.sum(axis=1)
        return [
            f"Classes: {listed(self.classes, 12)}",
            f"A set has {sizes.mean():.1f} classes on average, and {np.mean(sizes == 0):.0%} none.",
            *super()._details(),
        ]
