"""Scoring readings, and the entities that they form, against gold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alma_models.data import NO_ANSWER
from alma_models.data.consensus import ROUNDING
from alma_models.data.entities import NO_ENTITY, follow_links
from alma_models.data.mentions import Mentions, class_and_target
from alma_models.data.names import locate
from alma_models.errors import AlmaError, warn
from alma_models.scoring.coreference import chain_scores, precision_recall_f1
from alma_models.text import counted


@dataclass(frozen=True, eq=False, repr=False)
class MentionScore:
    """How a result's readings and entities compare with gold.

    Attributes
    ----------
    items : int
        The mentions scored: those with gold, less any whose answer was known to the result.
    accuracy : float
        The share with the right reading, where a tie among t that include gold counts 1/t.
    classes : pandas.DataFrame
        By class of reading: gold `items`, `precision`, `recall` and `f1`.
    entities : pandas.DataFrame
        `precision`, `recall` and `f1` by `singletons` ("with" or "without") and `measure`: "muc",
        "b_cubed", "ceaf_e" and their "mean".
    coders : pandas.DataFrame
        By coder: `labels` on mentions with gold, `correct` and `accuracy`.
    """

    items: int
    accuracy: float
    classes: pd.DataFrame
    entities: pd.DataFrame
    coders: pd.DataFrame

    def __repr__(self) -> str:
        mean = self.entities["f1"].xs("mean", level="measure")
        return (
            f"Against gold: accuracy {self.accuracy:.3f} on {counted(self.items, 'mention')}; "
            f"mean F1 of entities {mean['with']:.3f}, or {mean['without']:.3f} without singletons"
        )


def score(result: Any, data: Mentions) -> MentionScore:
    codes = data.codes
    if not len(data.gold):
        raise AlmaError("The data have no gold answers to score against. Read them with gold=.")
    if "entity" not in result.labels:
        raise AlmaError("This result is not of mentions. Score it against the data it came from.")
    row = locate(data.items, result.labels.index)
    present = (codes.gold != NO_ANSWER) & (row >= 0)
    if absent := len(data.gold) - int(present.sum()):
        warn(f"Not scored: {counted(absent, 'mention')} with gold that the result lacks.")
    scored = present & (codes.known == NO_ANSWER)
    if hasattr(result, "data"):
        scored &= result.data.codes.known[row] == NO_ANSWER
    if not scored.any():
        raise AlmaError(
            "No mention can be scored: each one with gold is absent from the result or was a "
            "known answer. Score against the data that the result was made from."
        )

    gold = np.array([*data.readings, None])[codes.gold]
    leaders = _leaders(result).merge(pd.DataFrame({"row": row[scored], "gold": gold[scored]}))
    hits = leaders["credit"] * (leaders["label"] == leaders["gold"])
    named, true = (
        pd.Series(readings).map(lambda reading: class_and_target(reading)[0])
        for readings in (leaders["label"], gold[scored])
    )
    counts = pd.concat(
        [hits.groupby(named).sum(), leaders["credit"].groupby(named).sum(), true.value_counts()],
        axis=1,
    )
    counts = counts.fillna(0).sort_index().rename_axis("class")
    classes = precision_recall_f1(*counts.to_numpy().T).set_axis(counts.index)
    classes.insert(0, "items", counts.iloc[:, 2].astype(int))
    entities = follow_links(data, gold).entity, result.labels["entity"].to_numpy()[row]
    judged = codes.gold[codes.item] != NO_ANSWER
    given, correct = (
        np.bincount(codes.coder[which], minlength=len(data.coders))
        for which in (judged, codes.label == codes.gold[codes.item])
    )
    coders = pd.DataFrame({"labels": given, "correct": correct}, data.coders)
    return MentionScore(
        items=int(scored.sum()),
        accuracy=float(hits.sum() / scored.sum()),
        classes=classes,
        entities=chain_scores(*(np.where(present, side, NO_ENTITY) for side in entities)),
        coders=coders.assign(accuracy=coders["correct"] / coders["labels"]),
    )


def _leaders(result: Any) -> pd.DataFrame:
    """Each mention's likeliest readings, by its row of the labels, and the credit of each."""
    keys, probability = result.probabilities.index, result.probabilities["probability"].to_numpy()
    row = result.labels.index.get_indexer(keys.droplevel(-1))
    leads = probability >= result.labels["confidence"].to_numpy()[row] - ROUNDING
    row, label = row[leads], keys.get_level_values(-1)[leads]
    return pd.DataFrame({"row": row, "label": label, "credit": 1 / np.bincount(row)[row]})
