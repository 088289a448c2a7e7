"""The report on comparisons."""

from alma_models.errors import AlmaError
from alma_models.report.doubts import Doubts, lowest
from alma_models.report.fields import fields_of, usual
from alma_models.report.tables import Field, decimal, percent, whole
from alma_models.results.record import Fit

QUESTION = "pair"
AGREE_ON = "settle the same pair of items in the same way"
CODERS = {
    "labels": Field("Choices", whole),
    "accuracy": Field("Accuracy", percent, "how often they prefer the better item", bar=True),
    "reliability": Field("Reliability", decimal, "near 0 they guess, and below 0 they reverse"),
    "first": Field("Picks first", percent, "how often they pick the item that is shown first"),
    "position_bias": Field("Position bias", decimal, "above 0, they favour the first item"),
    "ties": Field("Ties", percent),
    **usual("community"),
}


def doubts(fit: Fit) -> Doubts:
    labels = fit.labels
    width = labels["label_high"] - labels["label_low"]
    if width.notna().any():
        chosen, why = lowest(-width), "These items' values are the least certain."
    elif labels["shown"].nunique() == 1:
        raise AlmaError(
            "No item stands out: this fit has no intervals, and all were shown equally often."
        )
    else:
        chosen = lowest(labels["shown"])
        why = "This fit has no intervals, so these are the items that were shown least often."
    advice = "More choices that involve them would pin them down."
    return Doubts(labels.iloc[chosen], fields_of(labels), f"{why} {advice}")
