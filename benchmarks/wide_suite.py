"""Seventy-one real sets with gold, and how answers are scored on them.

The wide suite's sixty are read from ALMA_DATA_DIR. Sets of one family share items or coders, so
scores are averaged within a kind and family first. Each of the eleven is a family of its own.
"""

import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import alma_models as alma
from benchmarks.measuring import Row, afresh, median_time, timed

ELEVEN = ("rte", "bird", "dog", "trec", "web", "CF", "MS", "SP", "ZC_all", "product", "adult")
SURE = 0.95
COLUMNS = ["accuracy", "log_loss", "sure", "sure_and_right"]
KNOWN, LEAST_GOLD = 50, 280


class RealSet(NamedTuple):
    name: str
    kind: str  # "eleven", or in the wide suite crowd, expert, llm, quiz or weak
    family: str
    data: alma.Annotations

    @property
    def takes_known_answers(self) -> bool:
        return self.kind in ("llm", "weak", "expert") and len(self.data.gold) >= LEAST_GOLD


@functools.cache
def real_sets() -> list[RealSet]:
    folder = Path(os.environ.get("ALMA_DATA_DIR", "")) / "wide_suite"
    if not (folder / "SETS.tsv").is_file():
        raise alma.AlmaError("Set ALMA_DATA_DIR to a folder that holds wide_suite/SETS.tsv.")
    sets = []
    for entry in pd.read_csv(folder / "SETS.tsv", sep="\t").itertuples():
        labels, truth = (
            pd.read_csv(folder / entry.set / f"{n}.csv.gz") for n in ("label", "truth")
        )
        gold = truth.set_index("item").iloc[:, 0].dropna()
        gold = gold[gold.index.isin(labels["item"])]
        data = alma.read(labels, gold=gold, classes=sorted({*labels["label"], *gold}))
        sets.append(RealSet(entry.set, entry.kind, entry.family, data))
    for name in ELEVEN:  # without exact duplicate rows, as in the figures of other methods
        data = alma.load(name)
        data = alma.read(data.to_frame().drop_duplicates(), gold="gold", classes=list(data.classes))
        sets.append(RealSet(name, "eleven", name, data))
    return sets


def with_known(data: alma.Annotations, seed: int) -> alma.Annotations:
    """With some of the gold, at random, as known answers."""
    known = data.gold.sample(KNOWN, random_state=seed)
    return alma.read(data.to_frame(), gold="gold", known=known, classes=list(data.classes))


def measure(probabilities: np.ndarray, data: alma.Annotations) -> tuple[float, ...]:
    """The `COLUMNS`, over the gold that was not known. A tie among t classes scores 1/t."""
    scored = (data.codes.gold >= 0) & (data.codes.known < 0)
    probabilities, gold = np.asarray(probabilities)[scored], data.codes.gold[scored]
    confidence, of_gold = probabilities.max(axis=1), probabilities[np.arange(len(gold)), gold]
    credit = (of_gold == confidence) / (probabilities == confidence[:, None]).sum(axis=1)
    sure = confidence >= SURE
    return credit.mean(), -np.log(of_gold.clip(1e-6)).mean(), sure.mean(), (credit * sure).mean()


def smoothed_votes(data: alma.Annotations) -> np.ndarray:
    votes = data.votes() + 0.5
    return votes / votes.sum(axis=1, keepdims=True)


def coverage(coders: pd.DataFrame, data: alma.Annotations) -> float:
    """Among coders with 20 gold items or more, how often the 90% interval of their accuracy agrees
    with their record. Each side of it is widened by the record's binomial noise, in quadrature."""
    item, coder, label = data.codes[:3]
    gold, size = data.codes.gold[item], len(data.coders)
    given, right = (np.bincount(coder, hit, size) for hit in (gold >= 0, gold == label))
    if not (judged := given >= 20).any():
        return np.nan
    mean, low, high = coders[["accuracy", "accuracy_low", "accuracy_high"]].to_numpy()[judged].T
    record, given = right[judged] / given[judged], given[judged]
    side = np.where(record < mean, low, high)
    allowed = np.hypot(side - mean, 1.645 * np.sqrt(side * (1 - side) / given))
    return float(np.mean(np.abs(record - mean) <= allowed))


def by_family(table: pd.DataFrame) -> pd.DataFrame:
    """From a row for each set, under its name."""
    about = {each.name: (each.kind, each.family) for each in real_sets()}
    keys = pd.MultiIndex.from_tuples(
        [about[name] for name in table.index], names=["kind", "family"]
    )
    return table.set_axis(keys).groupby(["kind", "family"]).mean()


def suite() -> Iterator[Row]:
    """`aggregate` beside crowd-kit's Dawid-Skene."""
    columns = {"item": "task", "coder": "worker", "label": "label"}
    tables = [each.data.to_frame()[list(columns)].rename(columns=columns) for each in real_sets()]
    ours, peer = afresh(_cold_and_warm, _ours, tables), afresh(_cold_and_warm, _crowd_kit, tables)
    for state, mine, theirs in zip(("in a new process", "warm"), ours, peer, strict=True):
        yield Row(
            f"`aggregate` on {len(tables)} real sets, DataFrame to probabilities, {state}",
            f"{mine:.1f} s",
            f"crowd-kit's `DawidSkene`: {theirs:.1f} s",
            f"{mine / theirs:.2f} of its time",
        )


def _cold_and_warm(method, tables: list[pd.DataFrame]) -> tuple[float, float]:
    """The first run includes what the method imports."""
    return timed(method, tables)[0], median_time(lambda: method(tables), 1)


def _ours(tables: list[pd.DataFrame]) -> None:
    for table in tables:
        alma.aggregate(table)


def _crowd_kit(tables: list[pd.DataFrame]) -> None:
    from crowdkit.aggregation import DawidSkene

    for table in tables:
        DawidSkene().fit_predict_proba(table)
