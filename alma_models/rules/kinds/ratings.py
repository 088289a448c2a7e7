"""The rule for ratings."""

import numpy as np
import pandas as pd

from alma_models.data.consensus import ROUNDING, Consensus, labels_given
from alma_models.data.ranking import ranks
from alma_models.data.ratings import Ratings


def mean(data: Ratings) -> Consensus:
    """Each item's mean rating, or its known answer. An item with neither gets the mean of all."""
    label = np.where(np.isnan(data.codes.known), data.means(), data.codes.known)
    labels = pd.DataFrame({"label": label}, data.items).fillna(data.codes.label.mean())
    means = labels["label"].to_numpy()
    labels["rank"] = ranks(means, ROUNDING * np.median(np.abs(data.codes.label)))
    return Consensus(labels, None, labels_given(data), "mean")


RULES = [mean]
