"""The labels as sparse matrices, so that a sweep over them is a few products."""

from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from alma_models.data.annotations import Annotations, tally
from alma_models.data.base import NO_ANSWER
from alma_models.data.names import locate
from alma_models.errors import AlmaError
from alma_models.text import listed

CoderGroups: TypeAlias = Iterable[Iterable[Hashable]] | Mapping[Hashable, Hashable] | pd.Series


class Ballots:
    """The labelled items' votes. A vote is a distinct item, coder and label.

    Attributes
    ----------
    labelled : array
        The positions in the data of the items that have labels. Only those are numbered here.
    item, coder, label : array, an entry per vote
    weight : array, an entry per vote
        What it counts for on its item. A coder's m labels of one item count as 2m / (m + 1), as
        if they had a correlation of a half, and the coders of a group share one vote.
    lesson : array, an entry per vote
        What it counts for in judging its coder: nothing, if nobody else labelled the item.
    times : array, an entry per vote
        How often it was given.
    seat, in_seat, others : array, an entry per vote
        Votes in one seat come from one coder, or one group, on one item. The weight of this vote
        in its seat, and that of its item's other seats.
    row : array, an entry per vote
        Its coder and label. Tables of confusion have only the rows that are in use.
    votes : array (item, class)
        The sums of the weights.
    counts, informative : array, an entry per item
        How many items it stands for; the same, or 0 if it says nothing about its coders.
    present, voices : array, an entry per item
        How many coders labelled it; the same, with a group counted once.
    voice : array, an entry per coder
        As from `voices_of`.
    share : array, an entry per coder
        What they count for among all coders: 1, unless they are in a group.
    """

    def __init__(self, data: Annotations, voice: np.ndarray, known: np.ndarray) -> None:
        codes = data.codes
        self.coders, self.classes = len(data.coders), len(data.classes)
        self.voice = voice
        starts = np.flatnonzero(_changes(codes.item, codes.coder, codes.label))
        self.times = np.diff(starts, append=len(codes.item))
        self.coder, self.label = codes.coder[starts], codes.label[starts]
        self.labelled, self.item = np.unique(codes.item[starts], return_inverse=True)
        self.items = len(self.labelled)
        self.known, self.group = known[self.labelled], codes.group[self.labelled]
        self.counts = codes.counts[self.labelled].astype(float)

        if data.anonymous:
            own = self.weight = self.times.astype(float)
            self.seat, self.in_seat = np.arange(len(own)), np.ones(len(own))
            self.voices = self.present = np.bincount(self.item, own)
        else:
            first = _changes(self.item, self.coder)
            turn = first.cumsum() - 1
            own = 2 * self.times / (1 + np.bincount(turn, self.times)[turn])
            seats, self.seat = np.unique(
                self.item * self.coders + voice[self.coder], return_inverse=True
            )
            self.weight = self.in_seat = own / np.bincount(self.seat, first)[self.seat]
            self.voices = np.bincount(seats // self.coders)
            self.present = np.bincount(self.item, first)
        self.informative = self.counts * ((self.voices > 1) | (self.known != NO_ANSWER))
        self.lesson = own * self.informative[self.item]
        copies = self.counts[self.item]
        shared, alone = (np.bincount(self.coder, part * copies) for part in (self.weight, own))
        self.share = shared / alone
        self.votes = tally(self.item, self.label, self.items, self.classes, self.weight)
        self.others = self.of_others(slice(None), 1.0).clip(0)

        rows, self.row = np.unique(self.coder * np.int64(self.classes) + self.label, False, True)
        self.row_coder, self.row_label = np.divmod(rows, self.classes)
        self.cast = csr_array((self.weight, (self.item, self.row)))
        self.taught = csr_array((self.lesson, (self.item, self.row))).T
        self.items_by_group = adder(self.group, max(len(data.groups), 1))
        self.rows_by_coder = adder(self.row_coder, self.coders)
        self.rows_by_label = adder(self.row_label, self.classes, self.share[self.row_coder])

    @cached_property
    def vote_shares(self) -> np.ndarray:
        """Items x classes: the shares of the vote, or the known answer."""
        return self.belief(np.log(self.votes + 1e-3))

    @cached_property
    def usage(self) -> np.ndarray:
        """The share of all labels that each class has, with one more label of each."""
        return normalised(self.counts @ self.votes + 1)

    def of_others(self, votes: np.ndarray | slice, values: np.ndarray | float) -> np.ndarray:
        """For each of some items' votes, the weighted sum of `values` in its item's other seats."""
        item, seat = self.item[votes], self.seat[votes]
        own = np.bincount(seat, self.in_seat[votes] * values)[seat]
        return np.bincount(item, self.weight[votes] * values)[item] - own

    def belief(self, log_joint: np.ndarray) -> np.ndarray:
        """Items x classes of probabilities, in which known answers prevail."""
        return self.with_known(softmax(log_joint))

    def with_known(self, probabilities: np.ndarray) -> np.ndarray:
        """Write the known answers into these probabilities."""
        known = np.flatnonzero(self.known != NO_ANSWER)
        probabilities[known] = self.known[known, None] == np.arange(self.classes)
        return probabilities


def voices_of(data: Annotations, groups: CoderGroups | None) -> np.ndarray:
    """For each coder, the position of the first coder in their group, or their own."""
    voice = np.arange(len(data.coders))
    if groups is None:
        return voice
    if data.anonymous:
        raise AlmaError("Vote counts name no coders to group. Leave coder_groups out.")
    lists = _as_lists(groups)
    names = [name for members in lists for name in members]
    position = locate(names, data.coders)
    if strangers := [name for name, place in zip(names, position, strict=True) if place < 0]:
        raise AlmaError(
            f"The coder groups name {listed(strangers)}, but the coders are "
            f"{listed(data.coders, 12)}. Correct or remove those names."
        )
    if len(twice := np.flatnonzero(np.bincount(position) > 1)):
        raise AlmaError(
            f"The coder groups name {listed(data.coders[twice])} more than once. "
            "Put each coder in one group at most."
        )
    for members in np.split(position, np.cumsum([len(members) for members in lists])):
        voice[members] = members.min(initial=len(voice))
    return voice


def adder(target: np.ndarray, size: int, weights: np.ndarray | None = None) -> csr_array:
    """The matrix that adds each row of a table to its `target`."""
    values = np.ones(len(target)) if weights is None else weights
    return csr_array((values, (target, np.arange(len(target)))), (size, len(target)))


def normalised(table: np.ndarray) -> np.ndarray:
    """With rows that add up to 1. For short rows a product is several times quicker than `sum`."""
    return table / (table @ np.ones(table.shape[-1]))[..., None]


def softmax(logits: np.ndarray) -> np.ndarray:
    return normalised(np.exp(logits - np.asfortranarray(logits).max(axis=1, keepdims=True)))


def _changes(*columns: np.ndarray) -> np.ndarray:
    """Where a run of equal rows begins."""
    return np.append(True, np.any([column[1:] != column[:-1] for column in columns], axis=0))


def _as_lists(groups: CoderGroups) -> list[list[Hashable]]:
    if isinstance(groups, Mapping | pd.Series):
        if all(isinstance(group, Hashable) for _, group in groups.items()):
            by_group: dict[Hashable, list[Hashable]] = {}
            for coder, group in groups.items():
                if pd.notna(group):
                    by_group.setdefault(group, []).append(coder)
            return list(by_group.values())
        listed_members: list[Any] = [members for _, members in groups.items()]
        groups = listed_members
    entries: list[Any] = list(groups) if pd.api.types.is_list_like(groups) else [groups]
    if not all(map(pd.api.types.is_list_like, entries)):
        raise AlmaError(
            "coder_groups takes lists of coders, as in [['u', 'v'], ['w', 'z']], or a mapping "
            "from coder to group."
        )
    return [list(members) for members in entries]
