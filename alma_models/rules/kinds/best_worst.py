"""The rule for best-worst choices."""

import numpy as np
import pandas as pd

from alma_models.data import Consensus
from alma_models.data.best_worst import BestWorst
from alma_models.data.consensus import labels_given
from alma_models.data.ranking import ranks
from alma_models.errors import warn


def best_worst_counts(data: BestWorst) -> Consensus:
    """The times that an item was best, less the times that it was worst, over its appearances."""
    best, worst = (
        np.bincount(side + 1, minlength=len(data.items) + 1)[1:] for side in data.chosen().T
    )
    shown = data.labels_per("item")
    score = (best - worst) / shown.clip(1)
    columns = {"label": score, "rank": ranks(score), "best": best, "worst": worst, "shown": shown}
    if separation := data.separation():
        warn(separation)
        columns["component"] = data.components
    labels = pd.DataFrame(columns, data.items)
    return Consensus(labels, None, labels_given(data), "best_worst_counts")


RULES = [best_worst_counts]
