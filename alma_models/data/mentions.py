"""The record of how each coder read each mention, and of the candidates that this yields."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from alma_models.data.annotations import Annotations, Codes
from alma_models.data.base import NO_ANSWER, ItemLabels, digest
from alma_models.data.expansion import rows_of
from alma_models.data.names import locate
from alma_models.text import counted, listed

NEW, OLD = "DN", "DO"
NOT_REFERRING = ("NR", "PR")

_READING = re.compile(r"\s*([^()]+?)\s*(?:\((.*)\))?\s*", re.DOTALL)


class Judgements(NamedTuple):
    """`item`, `coder` and `label` have an entry per judgement, and are sorted in that order. `gold`
    and `known` have one per mention. Labels and answers are positions in `readings`."""

    item: np.ndarray
    coder: np.ndarray
    label: np.ndarray
    gold: np.ndarray
    known: np.ndarray


class Places(NamedTuple):
    """Where each mention is: its sentence, first token and the token after its last."""

    sentence: np.ndarray
    start: np.ndarray
    end: np.ndarray


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Candidates(Annotations):
    """Each reading that a mention received, as an item on which every judgement of that mention is
    a vote: yes for its own, and no for the others. Its group is the reading's class."""

    kind: ClassVar[str] = "mentions"
    observation: ClassVar[str] = "mention"
    units: ClassVar[tuple[str, ...]] = ("item",)

    mentions: pd.Index
    mention: np.ndarray
    reading: np.ndarray

    @cached_property
    def item_edges(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.mention, prepend=-1, append=-1))

    def observations(self, unit: str) -> pd.Series:
        return pd.Series(1, self.mentions[self.mention[self.item_edges[:-1]]], name="count")

    def votes_for(self) -> np.ndarray:
        return self.votes()[:, 1]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Mentions(ItemLabels):
    """Readings of mentions, such as `DN()` for a new entity or `DO(m12)` for one last met at m12.
    The items are the mentions, by document if there are several.

    Attributes
    ----------
    readings : pandas.Index
        Every label in use.
    classes : pandas.Index
        What stands before their brackets.
    """

    kind: ClassVar[str] = "mentions"
    observation: ClassVar[str] = "mention"
    units: ClassVar[tuple[str, ...]] = ("item",)

    readings: pd.Index
    classes: pd.Index = field(default_factory=lambda: pd.Index([NEW, OLD]))
    codes: Judgements
    places: Places | None = None

    @property
    def gold(self) -> pd.Series:
        given = self.codes.gold != NO_ANSWER
        return pd.Series(self.readings[self.codes.gold[given]], self.items[given], name="gold")

    @cached_property
    def modelled(self) -> Candidates:
        item, coder, label, _, known = self.codes
        size, answered = len(self.readings), np.flatnonzero(known != NO_ANSWER)
        keys = np.append(item * np.int64(size) + label, answered * size + known[answered])
        mention, reading = np.divmod(np.unique(keys), size)
        judgements = self.labels_per("item")
        rows = rows_of(mention, judgements)
        candidate = np.arange(len(mention), dtype=np.int32).repeat(judgements[mention])
        vote = (label[rows] == reading[candidate]).astype(np.int32)
        order = np.argsort((candidate * np.int64(len(self.coders)) + coder[rows]) * 2 + vote)
        none = np.full(len(mention), NO_ANSWER, np.int32)
        truth = np.where(known[mention] == NO_ANSWER, none, known[mention] == reading)
        group = locate([class_and_target(r)[0] for r in self.readings], self.classes)[reading]
        per_candidate = none, truth, np.ones(len(mention), np.int64), group.astype(np.int32)
        return Candidates(
            items=pd.RangeIndex(len(mention), name="item"),
            coders=self.coders,
            classes=pd.Index(["no", "yes"]),
            groups=self.classes.rename("group"),
            codes=Codes(candidate, coder[rows][order], vote[order], *per_candidate),
            mentions=self.items,
            mention=mention,
            reading=reading,
        )

    def to_frame(self) -> pd.DataFrame:
        codes = self.codes
        table = self._keys().assign(label=self.readings[codes.label])
        for role in self._answer_roles():
            table[role] = np.array([*self.readings, None])[getattr(codes, role)[codes.item]]
        places = {} if self.places is None else self.places._asdict()
        return table.assign(**{name: values[codes.item] for name, values in places.items()})

    def fingerprint(self) -> str:
        codes = self.modelled.codes
        return digest(self.kind, self.modelled.fingerprint(), self.modelled.mention, codes.group)

    def __str__(self) -> str:
        return (
            f"{counted(len(self), 'judgement')} of {counted(len(self.items), 'mention')} by "
            f"{counted(len(self.coders), 'coder')}"
        )

    def _details(self) -> list[str]:
        gold = [f"Gold answers: {len(self.gold):,}"] if len(self.gold) else []
        return [f"Classes of reading: {listed(self.classes, 12)}", *gold]


def class_and_target(reading: str) -> tuple[str, str]:
    """`DO(m12)` as DO and m12. Text that has no such form has no class."""
    found = _READING.fullmatch(reading)
    return (found[1].upper(), (found[2] or "").strip()) if found else ("", "")
