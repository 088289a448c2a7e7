"""The checks of sequences: those of class labels, token by token, and the lengths of spans."""

import numpy as np
import pandas as pd

from alma_models.criticism.kinds import classes
from alma_models.criticism.statistics import Advice, Inapplicable, Statistic
from alma_models.data import Annotations
from alma_models.data.sequences import Sequences
from alma_models.data.span_tables import coder_spans
from alma_models.models import remedies

LONGEST = 6


def lengths(data: Annotations) -> Statistic:
    """The spans that coders marked, by their number of tokens, for each tag given."""
    if not isinstance(data, Sequences):
        raise Inapplicable("the model takes tokens one by one")

    def count(label: np.ndarray) -> np.ndarray:
        spans = coder_spans(data, label)[0]
        return np.bincount((spans.stop - spans.start).clip(max=LONGEST) - 1, minlength=LONGEST)

    rows = pd.Index([*map(str, range(1, LONGEST)), f"{LONGEST} or more"], name="tokens")
    return Statistic(rows, np.full(LONGEST, len(data)), count)


def _lengths(row: pd.Series) -> str:
    return f"{row['observed']:.1%} of the tags start a span of length {row.name}"


STATISTICS = classes.STATISTICS | {"lengths": lengths}
ADVICE = {
    "labels": classes.ADVICE["labels"]._replace(models=remedies.RUNS_OF_ERRORS),
    "lengths": Advice(
        "lengths of spans",
        _lengths,
        "Coders' errors run on from token to token",
        remedies.RUNS_OF_ERRORS,
    ),
    "votes": classes.ADVICE["votes"]._replace(models=(), otherwise=(), instead=None),
    "pairs": classes.ADVICE["pairs"]._replace(models=()),
}
