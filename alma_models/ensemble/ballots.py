"""The labels as sparse matrices, so that a sweep over them is a few products."""

from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.linalg import toeplitz
from scipy.sparse import csr_array

from alma_models.data.annotations import Annotations, tally
from alma_models.data.base import NO_ANSWER
from alma_models.data.names import locate
from alma_models.errors import AlmaError
from alma_models.text import listed

CoderGroups: TypeAlias = Iterable[Iterable[Hashable]] | Mapping[Hashable, Hashable] | pd.Series

DECAYS = (1.0, 0.7, 0.5, 0.35, 0.2, 0.1)  # of a mistake's chance, with each step along a scale
ORDER_COST = 2.0  # the gain in log likelihood that it takes to believe in one
WIDE = 250  # classes, beyond which tables of items x classes take most of the time


class Ballots:
    """The items' votes. A vote is a distinct item, coder and label.

    Attributes
    ----------
    item, coder, label, times : array, an entry per vote
    weight : array, an entry per vote
        What it counts for on its item. A coder's m labels of one item count as 2m / (m + 1), as
        if they had a correlation of a half, and the coders of a group share one vote.
    own_weight : array, an entry per vote
        The same, as if there were no groups.
    seat : array, an entry per vote
        Votes in one seat come from one coder, or one group, on one item.
    row : array, an entry per vote
        Its coder and label. Tables of confusion have only the rows that are in use.
    votes : array (item, class)
        The sums of the weights.
    counts : array, an entry per item
        How many items it stands for.
    sizes : array, an entry per item
        How many votes it has.
    present, voices : array, an entry per item
        How many coders labelled it; the same, with a group counted once.
    voice : array, an entry per coder
        As from `voices_of`.
    share : array, an entry per coder
        What they count for among all coders: 1, unless they are in a group.
    """

    def __init__(self, data: Annotations, voice: np.ndarray | None = None) -> None:
        codes = data.codes
        self.items, self.coders, self.classes = len(data.items), len(data.coders), len(data.classes)
        self.anonymous, self.known, self.group = data.anonymous, codes.known, codes.group
        self.voice = np.arange(self.coders) if voice is None else voice
        # Sorted words are in no real order, but sorted numbers are.
        self.ordered = not data.order_guessed or pd.api.types.is_numeric_dtype(data.classes)
        self.counts = codes.counts.astype(float)
        starts = np.flatnonzero(_changes(codes.item, codes.coder, codes.label))
        self.times = np.diff(starts, append=len(codes.item))
        self.item, self.coder, self.label = (column[starts].astype(int) for column in codes[:3])

        if data.anonymous:
            self.own_weight = self.weight = self.times.astype(float)
            self.seat, self._in_seat = np.arange(len(starts)), np.ones(len(starts))
            self.voices = self.present = self.by_item(self.weight)
        else:
            first = _changes(self.item, self.coder)
            turn = first.cumsum() - 1
            self.own_weight = 2 * self.times / (1 + np.bincount(turn, self.times)[turn])
            seats, self.seat = np.unique(
                self.item * self.coders + self.voice[self.coder], return_inverse=True
            )
            self.weight = self._in_seat = self.own_weight / np.bincount(self.seat, first)[self.seat]
            self.voices = np.bincount(seats // self.coders, minlength=self.items)
            self.present = self.by_item(first)
        self.copies, self.sizes = self.counts[self.item], np.bincount(self.item, None, self.items)
        self.given = self.by_coder(self.own_weight * self.copies)
        self.share = (self.by_coder(self.weight * self.copies) + 1e-300) / (self.given + 1e-300)
        self.votes = tally(self.item, self.label, self.items, self.classes, self.weight)

        rows, self.row = np.unique(self.coder * self.classes + self.label, return_inverse=True)
        self.row_coder, self.row_label = np.divmod(rows, self.classes)
        shape = self.items, len(rows)
        self.items_by_row = csr_array((self.weight, (self.item, self.row)), shape)
        self.rows_by_item = csr_array((self.own_weight, (self.item, self.row)), shape).T
        self.sum_by_group = adder(self.group, max(len(data.groups), 1))
        self.sum_by_coder = adder(self.row_coder, self.coders)
        self.sum_by_label = adder(self.row_label, self.classes)

    @cached_property
    def usage(self) -> np.ndarray:
        """The share of all labels that each class has, with one more label of each."""
        return normalised(self.counts @ self.votes + 1)

    @cached_property
    def together(self) -> np.ndarray:
        """Classes x classes: how often two different labels meet on an item."""
        votes, total = self.by_label(self.weight), self.by_item(self.weight).clip(1e-9)
        met = (votes.T @ self.by_label(self.weight * self.copies / total[self.item])).toarray()
        np.fill_diagonal(met, 0)
        return met

    @cached_property
    def wrong_guesses(self) -> np.ndarray:
        """Classes x labels: where mistakes go before any is seen. That is to the common labels and,
        as far as the disagreements bear out the order of the classes, to the near ones."""
        steps, met = np.arange(self.classes), np.nonzero(self.together)
        best, highest = np.empty(0), -np.inf
        for decay in DECAYS if self.ordered else DECAYS[:1]:
            guesses = normalised(toeplitz((steps > 0) * (decay ** (steps - 1) + 1e-3)) * self.usage)
            fit = self.together[met] @ np.log(guesses[met]) - ORDER_COST * (decay < 1)
            best, highest = (guesses, fit) if fit > highest else (best, highest)
        return best

    @cached_property
    def others(self) -> np.ndarray:
        """For each vote, the weight of its item's other seats."""
        return self.of_others(np.arange(len(self.item)), self.item, 1.0).clip(0)

    @cached_property
    def checked(self) -> np.ndarray:
        """By item, how often it counts in judging its coders: not at all, if it has only one."""
        return self.counts * ((self.voices > 1) | (self.known != NO_ANSWER))

    @property
    def answered(self) -> int:
        """How many items have a known answer."""
        return int(self.counts @ (self.known != NO_ANSWER))

    def by_item(self, per_vote: np.ndarray) -> np.ndarray:
        return np.bincount(self.item, per_vote, self.items)

    def by_coder(self, per_vote: np.ndarray) -> np.ndarray:
        return np.bincount(self.coder, per_vote, self.coders)

    def by_label(self, per_vote: np.ndarray) -> csr_array:
        """Items x labels."""
        return csr_array((per_vote, (self.item, self.label)), (self.items, self.classes))

    def of_others(self, votes: np.ndarray, case: np.ndarray, values: Any) -> np.ndarray:
        """For each vote, the weighted sum of `values` in the other seats of its case. A case is all
        the votes of one item, in their order, and an item may have several."""
        start = np.arange(len(votes)) - self._place[votes]
        seat = start + self._seat_place[votes]
        own = np.bincount(seat, self._in_seat[votes] * values)[seat]
        return np.bincount(case, self.weight[votes] * values)[case] - own

    @cached_property
    def _place(self) -> np.ndarray:
        """Of each vote, among those of its item."""
        return np.arange(len(self.item)) - (self.sizes.cumsum() - self.sizes)[self.item]

    @cached_property
    def _seat_place(self) -> np.ndarray:
        seats = self.sizes if self.anonymous else self.voices
        return self.seat - (seats.cumsum() - seats)[self.item]

    def scaled_votes(self, by_coder: np.ndarray) -> np.ndarray:
        """`votes`, with each coder's multiplied by a number."""
        weight = self.weight * by_coder[self.coder]
        votes = tally(self.item, self.label, self.items, self.classes, weight)
        return votes.astype(float, copy=False)  # without any vote, NumPy gives integers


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


def product(rows: np.ndarray, table: np.ndarray) -> np.ndarray:
    """`rows @ table` in one call, where NumPy would read the table again for each leading row."""
    return (rows.reshape(-1, len(table)) @ table).reshape(*rows.shape[:-1], table.shape[1])


def softmax(logits: np.ndarray) -> np.ndarray:
    by_row = logits if logits.shape[1] > WIDE else np.asfortranarray(logits)
    found = np.subtract(logits, by_row.max(axis=1, keepdims=True))
    np.exp(found, out=found)
    found /= (found @ np.ones(found.shape[1], found.dtype))[:, None]
    return found


def _changes(*columns: np.ndarray) -> np.ndarray:
    """Where a run of equal rows begins."""
    return np.any([np.diff(column, prepend=-1) != 0 for column in columns], axis=0)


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
