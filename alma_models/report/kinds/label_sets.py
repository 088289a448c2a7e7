"""The report on sets of classes."""

import numpy as np

from alma_models.report.doubts import Doubts, labels_of, lowest
from alma_models.report.fields import usual
from alma_models.report.kinds.classes import UNSURE
from alma_models.report.tables import Field, percent
from alma_models.results.record import Fit
from alma_models.results.summary import SURE

QUESTION = "item"
AGREE_ON = "give an item the very same set of classes"
CODERS = usual("labels") | {
    "accuracy": Field("Accuracy", percent, "the chance of being right on one class", bar=True),
    "accuracy[present]": Field("Ticks", percent, "how often they tick a class that applies"),
    "accuracy[absent]": Field("Leaves", percent, "how often they leave out a class that does not"),
    **usual("community"),
}


def doubts(fit: Fit) -> Doubts:
    assert fit.probabilities is not None
    codes, unsure = fit.data.codes, fit.labels["confidence"] < SURE
    chosen = lowest(fit.labels["confidence"], unsure)
    present = fit.probabilities.iloc[chosen].to_numpy()
    closest = np.abs(present - 0.5).argmin(axis=1)
    given = zip(labels_of(chosen, codes.item, codes.label), closest, strict=True)
    rows = fit.labels.iloc[chosen].assign(
        closest=fit.data.classes[closest],
        applies=present[np.arange(len(chosen)), closest],
        votes=[f"{sets[:, at].sum():,} of {len(sets):,}" for sets, at in given],
    )
    fields = {
        "label": Field("Best set"),
        "confidence": Field("Confidence", percent, "the probability that the whole set is right"),
        "closest": Field("Class most in doubt"),
        "applies": Field("It applies", percent),
        "votes": Field("Ticked by"),
    }
    return Doubts(rows, fields, UNSURE, int(unsure.sum()))
