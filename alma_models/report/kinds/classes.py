"""The report on class labels."""

import numpy as np

from alma_models.report.doubts import Doubts, labels_of, lowest, votes
from alma_models.report.fields import usual
from alma_models.report.tables import Field, percent, whole
from alma_models.results.record import Fit
from alma_models.results.summary import SURE

QUESTION = "item"
AGREE_ON = "give an item the same label"
CODERS = usual("labels", "accuracy") | {
    "bias": Field("Leaning", percent, "how much more often they give one label than it is true"),
    "bias_towards": Field("Towards"),
    **usual("community"),
}
UNSURE = (
    f"The model is less than {SURE:.0%} sure of these, and the least sure come first. Confidence "
    "tends to run high, because coders err together on hard items, so others may be wrong too."
)


def doubts(fit: Fit) -> Doubts:
    assert fit.probabilities is not None
    codes, classes = fit.data.codes, fit.data.classes
    unsure = (fit.labels["confidence"] < SURE).to_numpy()
    chosen = lowest(fit.labels["confidence"], unsure)
    rows, shares = fit.labels.iloc[chosen], fit.probabilities.iloc[chosen].to_numpy(copy=True)
    shares[np.arange(len(rows)), classes.get_indexer(rows["label"])] = -1
    rows = rows.assign(
        rival=classes[shares.argmax(axis=1)],
        votes=[votes(given, classes) for given in labels_of(chosen, codes.item, codes.label)],
        copies=codes.counts[chosen] if (codes.counts > 1).any() else np.nan,
    )
    fields = usual("label", "confidence") | {
        "rival": Field("Runner-up"),
        "votes": Field("Votes"),
        "copies": Field("Items", whole, "how many items have just these labels"),
    }
    return Doubts(rows, fields, UNSURE, int(codes.counts @ unsure))
