"""Scoring readings, and the entities that they form, against gold."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy  # its modules load on first use, which keeps `read` quick

from alma_models.data.base import NO_ANSWER
from alma_models.data.consensus import ROUNDING
from alma_models.data.entities import NO_ENTITY, follow_links
from alma_models.data.mentions import Mentions, class_and_target
from alma_models.errors import AlmaError
from alma_models.scoring.matching import scored_items, with_f1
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
    if "entity" not in result.labels:
        raise AlmaError("This result is not of mentions. Score it against the data it came from.")
    scored, row = scored_items(result, result.labels.index, data, "mention")
    present = data.answered("gold") & (row >= 0)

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
    right, found, wanted = counts.to_numpy().T
    shares = with_f1(right / np.maximum(found, 1), right / np.maximum(wanted, 1))
    classes = pd.DataFrame({"items": wanted.astype(int)} | shares, counts.index)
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


def chain_scores(gold: np.ndarray, found: np.ndarray) -> pd.DataFrame:
    """From each mention's entity on either side, or -1 for none: `precision`, `recall` and `f1`,
    with and without the entities that have one mention."""
    sides = {"with": (gold, found), "without": (_no_singletons(gold), _no_singletons(found))}
    tables = {name: _scores(*pair) for name, pair in sides.items()}
    return pd.concat(tables, names=["singletons", "measure"])


def _scores(gold: np.ndarray, found: np.ndarray) -> pd.DataFrame:
    key, response = (np.bincount(side[side >= 0], minlength=1) for side in (gold, found))
    both = (gold >= 0) & (found >= 0)
    overlap = scipy.sparse.coo_array(
        (np.ones(both.sum()), (gold[both], found[both])), (len(key), len(response))
    )
    overlap.sum_duplicates()
    links, aligned = (overlap.data - 1).sum(), _best_alignment(overlap, key, response)

    def against(sizes: np.ndarray, entity: np.ndarray) -> np.ndarray:
        kept = [links, (overlap.data**2 / sizes[entity]).sum(), aligned]
        possible = [(sizes - 1).clip(0).sum(), sizes.sum(), np.count_nonzero(sizes)]
        return np.array(kept) / np.maximum(possible, 1)

    shares = with_f1(against(response, overlap.col), against(key, overlap.row))
    table = pd.DataFrame(shares, ["muc", "b_cubed", "ceaf_e"])
    table.loc["mean"] = table.mean()
    return table


def _best_alignment(
    overlap: scipy.sparse.coo_array, key: np.ndarray, response: np.ndarray
) -> float:
    """The greatest total similarity of entities paired one to one. Each tangle is solved alone."""
    similarity = 2 * overlap.data / (key[overlap.row] + response[overlap.col])
    graph = scipy.sparse.block_array([[None, overlap], [overlap.T, None]])
    tangle = scipy.sparse.csgraph.connected_components(graph, directed=False)[1][overlap.row]
    alone = np.bincount(tangle)[tangle] == 1
    total, rest = similarity[alone].sum(), np.flatnonzero(~alone)
    for members in pd.Series(rest).groupby(tangle[rest]).indices.values():
        cells = rest[members]
        rows, columns = (pd.factorize(side[cells])[0] for side in (overlap.row, overlap.col))
        table = scipy.sparse.coo_array((similarity[cells], (rows, columns))).toarray()
        total += table[scipy.optimize.linear_sum_assignment(table, maximize=True)].sum()
    return float(total)


def _no_singletons(entity: np.ndarray) -> np.ndarray:
    return np.where(np.bincount(entity + 1)[entity + 1] > 1, entity, -1)
