"""The checks of class labels, and what to try when one fails."""

import pandas as pd

from alma_models.criticism.class_statistics import labels, pairs, votes
from alma_models.criticism.statistics import Advice
from alma_models.models import remedies
from alma_models.text import listed

STATISTICS = {"votes": votes, "pairs": pairs, "labels": labels}


def _votes(row: pd.Series) -> str:
    kind = "are unanimous" if row.name == "100%" else f"have a majority of {row.name}"
    return f"{row['observed']:.1%} of the items {kind}"


def _pairs(row: pd.Series) -> str:
    one, other = (listed([coder]) for coder in row.name)
    return f"{one} and {other} agree {row['observed']:.1%} of the time"


def _labels(row: pd.Series) -> str:
    coder, label = (listed([name]) for name in row.name)
    return f"{coder} says {label} {row['observed']:.1%} of the time"


def _if_one_sided(table: pd.DataFrame) -> Advice | None:
    gap = (table["observed"] - table["replicated"]).cumsum()
    return _SHIFTED_VOTES if abs(gap.sum()) > _ONE_SIDED * gap.abs().sum() else None


# In the order in which to put things right, since each misfit can bring on those after it.
ADVICE = {
    "labels": Advice(
        "label frequencies per coder",
        _labels,
        "Coders have leanings that the model misses",
        remedies.LEANINGS,
    ),
    "votes": Advice(
        "votes per item",
        _votes,
        "Items may differ in difficulty in a way that the model misses",
        remedies.DIFFICULTY,
        remedies.DIFFICULTY_WITHOUT_CODERS,
        _if_one_sided,
    ),
    "pairs": Advice(
        "agreement per pair of coders",
        _pairs,
        "Some coders may err together",
        remedies.SHARED_ERRORS,
    ),
}
# Difficulty spreads the votes both ways. If they are off in one direction only, the likelier cause
# is coders with so few labels that their accuracy stays near the prior's.
_SHIFTED_VOTES = ADVICE["votes"]._replace(
    remedy="The overall agreement is off, so the prior on accuracy may be wrong, or else items "
    "differ in difficulty",
    models=remedies.UNUSUAL_CROWD + remedies.DIFFICULTY,
)
_ONE_SIDED = 0.95
