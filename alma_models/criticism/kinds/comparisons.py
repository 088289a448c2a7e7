"""The checks of comparisons, and what to try when one fails."""

from collections.abc import Callable

import pandas as pd

from alma_models.criticism.choice_statistics import agreement, pairs, position, ties
from alma_models.criticism.statistics import Advice
from alma_models.text import listed

STATISTICS = {"agreement": agreement, "position": position, "ties": ties, "pairs": pairs}


def _coder_who(deed: str) -> Callable[[pd.Series], str]:
    return lambda row: f"{listed([row.name])} {deed} {row['observed']:.1%} of the time"


def _pair(row: pd.Series) -> str:
    winner, loser = (listed([item]) for item in row.name)
    return f"{winner} beats {loser} {row['observed']:.1%} of the time"


ADVICE = {
    "position": Advice(
        "choices of the first item",
        _coder_who("picks the first item"),
        "The order of showing matters, which position_bias=True allows for",
        (),
    ),
    "ties": Advice(
        "ties per coder",
        _coder_who("calls a tie"),
        "Coders differ in their readiness to call a tie, which reliability=True allows for",
        (),
    ),
    "agreement": Advice(
        "agreement per coder",
        _coder_who("picks the item with the better record"),
        "Coders may differ in care, which reliability=True allows for, or else in taste",
        (),
    ),
    "pairs": Advice(
        "wins per pair",
        _pair,
        "One scale may not order these items, or the comparisons of a pair may not be independent",
        (),
    ),
}
