"""The predictive checks of choices, and what to try when one fails."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from alma_models.criticism.statistics import Advice, Checks, Inapplicable, Row, Statistic
from alma_models.data.best_worst import BestWorst
from alma_models.data.choices import NOTHING, Choices
from alma_models.data.comparisons import FIRST, SECOND, TIE, Comparisons
from alma_models.text import listed

LEAST_MEETINGS, MOST_PAIRS = 5, 1000


def agreement(data: Choices) -> Statistic:
    """How often each coder's winner has a better record than their loser, in the other choices."""
    shown, times, rows = data.codes.shown, data.labels_per("item"), np.arange(len(data))
    complete = (data.codes.label.reshape(len(data), -1) != NOTHING).all(axis=1)
    if not complete.any():
        raise Inapplicable("no choice has both a best and a worst")

    def agrees(labels: np.ndarray) -> np.ndarray:
        pairs = isinstance(data, Comparisons)
        places = (labels == SECOND, labels != SECOND) if pairs else labels.T
        winner, loser = (shown[rows, place.astype(int)] for place in places)
        decided = labels != TIE if pairs else complete
        wins, losses = (np.bincount(x[decided], minlength=len(times)) for x in (winner, loser))
        net = wins - losses
        return decided & ((net[winner] - 1) * times[loser] > (net[loser] + 1) * times[winner])

    return _by_coder(data, agrees)


def position(data: Comparisons) -> Statistic:
    """How often each coder picks the item that was shown first."""
    if data._winner_first:
        raise Inapplicable("the winner is always listed first")
    return _by_coder(data, lambda labels: labels == FIRST)


def ties(data: Comparisons) -> Statistic:
    """How often each coder calls a tie."""
    if not data.ties:
        raise Inapplicable("the data have no ties")
    return _by_coder(data, lambda labels: labels == TIE)


def pairs(data: Comparisons) -> Statistic:
    """How often one item beats the other, for the pairs that met most."""
    shown, items = data.codes.shown.astype(np.int64), len(data.items)
    keys, pair, totals = np.unique(
        np.sort(shown) @ [items, 1], return_inverse=True, return_counts=True
    )
    kept = np.argsort(-totals, kind="stable")[:MOST_PAIRS]
    kept = np.sort(kept[totals[kept] >= LEAST_MEETINGS])
    if not len(kept):
        raise Inapplicable(f"no pair was compared {LEAST_MEETINGS} times")
    wins = np.where(shown[:, 0] < shown[:, 1], FIRST, SECOND)
    names = [data.items[side] for side in np.divmod(keys[kept], items)]
    rows = pd.MultiIndex.from_arrays(names, names=["winner", "loser"])
    return Statistic(rows, totals[kept], lambda labels: np.bincount(pair, labels == wins)[kept])


def places(data: BestWorst) -> Statistic:
    """How often the item in each place is chosen as the best, and as the worst."""
    made = [side for side in range(2) if (data.codes.label[:, side] != NOTHING).any()]
    given = data.codes.label != NOTHING
    sides = np.array(["best", "worst"])[made]
    rows = pd.MultiIndex.from_product([sides, range(1, data.places + 1)], names=["choice", "place"])

    def counts(labels: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [np.bincount(labels[given[:, s], s], None, data.places) for s in made]
        )

    return Statistic(rows, given.sum(axis=0)[made].repeat(data.places), counts)


def _by_coder(data: Choices, holds: Callable[[np.ndarray], np.ndarray]) -> Statistic:
    totals = data.labels_per("coder")
    active = totals > 0
    return Statistic(
        data.coders[active],
        totals[active],
        lambda labels: np.bincount(data.codes.coder, holds(labels), len(totals))[active],
    )


def _coder_who(deed: str) -> Callable[[Row], str]:
    return lambda row: f"{listed([row.name])} {deed} {row.observed:.1%} of the time"


def _pair(row: Row) -> str:
    winner, loser = (listed([item]) for item in row.name)
    return f"{winner} beats {loser} {row.observed:.1%} of the time"


_PAIR_ADVICE = {
    "position": Advice(
        "choices of the first item",
        _coder_who("picks the first item"),
        "The order of showing matters, which position_bias=True allows for",
    ),
    "ties": Advice(
        "ties per coder",
        _coder_who("calls a tie"),
        "Coders differ in their readiness to call a tie, which reliability=True allows for",
    ),
    "agreement": Advice(
        "agreement per coder",
        _coder_who("picks the item with the better record"),
        "Coders may differ in care, which reliability=True allows for, or else in taste",
    ),
    "pairs": Advice(
        "wins per pair",
        _pair,
        "One scale may not order these items, or the comparisons of a pair may not be independent",
    ),
}
PAIR_CHECKS = Checks(
    {"agreement": agreement, "position": position, "ties": ties, "pairs": pairs}, _PAIR_ADVICE
)


def _place(row: Row) -> str:
    choice, place = row.name
    return f"the item in place {place} is the {choice} {row.observed:.1%} of the time"


_SET_ADVICE = {
    "position": Advice(
        "choices per place",
        _place,
        "The order of showing matters, which is harmless only if it was shuffled",
    ),
    "agreement": _PAIR_ADVICE["agreement"],
}
SET_CHECKS = Checks({"agreement": agreement, "position": places}, _SET_ADVICE)
