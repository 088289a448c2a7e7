"""The report on ratings."""

import numpy as np
import pandas as pd

from alma_models.report.doubts import Doubts, labels_of, lowest
from alma_models.report.fields import VALUE
from alma_models.report.tables import Field, decimal, number, whole
from alma_models.results.record import Fit

QUESTION = "item"
AGREE_ON = "give an item ratings that are close together"
CODERS = {
    "labels": Field("Ratings", whole),
    "correlation": Field(
        "Correlation", decimal, "how well they follow the items' values: 1 fully, 0 not", bar=True
    ),
    "bias": Field("Bias", number, "how far above the others they rate, in points of the scale"),
    "scale": Field("Scale", decimal, "above 1, they spread their ratings more than the others"),
    "noise": Field("Noise", number, "their typical random error, in points of the scale"),
}


def doubts(fit: Fit) -> Doubts:
    labels, codes = fit.labels, fit.data.codes
    width = labels["label_high"] - labels["label_low"]
    why = "These items' values are the least certain, for want of ratings or of agreement."
    if width.isna().all():
        width = pd.Series(codes.label).groupby(codes.item).std().reindex(range(len(labels)))
        why = "This fit has no intervals, so these are the items whose ratings differ most."
    chosen = lowest(-width)
    given = labels_of(chosen, codes.item, codes.label)
    rows = labels.iloc[chosen].assign(
        ratings=[len(own) for own in given],
        least=[min(own, default=np.nan) for own in given],
        most=[max(own, default=np.nan) for own in given],
    )
    fields = {
        "label": VALUE,
        "ratings": Field("Ratings", whole),
        "least": Field("Lowest", "{:g}".format),
        "most": Field("Highest", "{:g}".format),
    }
    return Doubts(rows, fields, why)
