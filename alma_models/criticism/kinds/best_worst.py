"""The checks of best-worst choices, and what to try when one fails."""

import pandas as pd

from alma_models.criticism.choice_statistics import agreement, places
from alma_models.criticism.kinds import comparisons
from alma_models.criticism.statistics import Advice

STATISTICS = {"agreement": agreement, "position": places}


def _place(row: pd.Series) -> str:
    choice, place = row.name
    return f"the item in place {place} is the {choice} {row['observed']:.1%} of the time"


ADVICE = {
    "position": Advice(
        "choices per place",
        _place,
        "The order of showing matters, which is harmless only if it was shuffled",
        (),
    ),
    "agreement": comparisons.ADVICE["agreement"],
}
