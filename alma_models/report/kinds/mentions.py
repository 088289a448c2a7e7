"""The report on mentions."""

import numpy as np

from alma_models.report.doubts import Doubts, labels_of, lowest, votes
from alma_models.report.fields import usual
from alma_models.report.tables import Field, percent, whole
from alma_models.results.record import Fit
from alma_models.results.summary import SURE

QUESTION = "mention"
AGREE_ON = "give a mention the same reading"
CODERS = {
    "labels": Field("Judgements", whole),
    "accuracy": Field("Accuracy", percent, "the chance of giving the right reading", bar=True),
}


def doubts(fit: Fit) -> Doubts:
    labels, codes = fit.labels, fit.data.codes
    broken, several = labels["bad_link"] != "", labels["likely"] > 1
    unsure = (labels["confidence"] < SURE) | broken | several
    chosen = lowest(labels["confidence"] - 2 * broken - several, unsure)
    rows = labels.iloc[chosen]
    trouble = np.select(
        [rows["bad_link"] != "", rows["likely"] > 1, rows["likely"] == 0],
        [rows["bad_link"], "several likely readings", "no likely reading"],
        "",
    )
    given = labels_of(chosen, codes.item, codes.label)
    rows = rows.assign(trouble=trouble, votes=[votes(own, fit.data.readings) for own in given])
    fields = {
        "label": Field("Best reading", None, "DN() is a new entity, and DO(m) one last met at m"),
        **usual("confidence"),
        "trouble": Field("Trouble"),
        "votes": Field("Votes"),
    }
    explanation = (
        "First come mentions with a bad link, then those with several likely readings, and then "
        f"those of which the model is less than {SURE:.0%} sure."
    )
    return Doubts(rows, fields, explanation, int(unsure.sum()), "mention")
