"""`aggregate` on eleven public sets: its scores, the same with constants chosen without the set
that is scored, and its time beside crowd-kit's Dawid-Skene."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

import alma_models as alma
from alma_models.ensemble.ballots import Ballots
from alma_models.ensemble.calibration import Calibration, Panel
from alma_models.ensemble.members import opinions_on
from alma_models.ensemble.pooling import Strengths
from benchmarks.measuring import Row, afresh, median_time, timed

SETS = ("rte", "bird", "dog", "trec", "web", "CF", "MS", "SP", "ZC_all", "product", "adult")
SURE = 0.95
COLUMNS = ["accuracy", "log_loss", "sure", "sure_right"]

# What leaving one set out chooses from. Each prior is halved and doubled in turn.
STRENGTHS = [
    Strengths(),
    *(
        Strengths(**{name: value * factor})
        for name, value in Strengths()._asdict().items()
        for factor in ((0.7, 1.3) if name == "susceptibility" else (0.5, 2))
    ),
]
CORRELATIONS = (0.05, 0.15, 0.3)
CALIBRATIONS = [
    Calibration(level, dissent, weight, weight)
    for level, dissent, weight in itertools.product(
        (-0.2, 0, 0.2), (0, 0.25, 0.5, 0.75, 1), (-3, -2.25, -1.75, -1, 0)
    )
]


def suite(names: tuple[str, ...] = SETS) -> Iterator[Row]:
    sets = {name: load(name) for name in names}
    scores = pd.DataFrame(
        [
            measure(alma.aggregate(data).probabilities.to_numpy(), data.codes.gold)
            for data in sets.values()
        ],
        columns=COLUMNS,
    )
    yield Row(f"`aggregate` on {len(sets)} sets", _described(scores), "", "")
    yield Row("The same, each set left out in turn", _described(leave_one_out(sets)), "", "")

    columns = {"item": "task", "coder": "worker", "label": "label"}
    tables = [data.to_frame()[list(columns)].rename(columns=columns) for data in sets.values()]
    ours, peer = afresh(_cold_and_warm, _ours, tables), afresh(_cold_and_warm, _crowd_kit, tables)
    for state, mine, theirs in zip(("in a new process", "warm"), ours, peer, strict=True):
        yield Row(
            f"The same sets, DataFrame to probabilities, {state}",
            f"{mine:.1f} s",
            f"crowd-kit's `DawidSkene`: {theirs:.1f} s",
            f"{mine / theirs:.2f} of its time",
        )


def load(name: str) -> alma.Annotations:
    """Without exact duplicate rows, as in the figures of other methods."""
    data = alma.load(name)
    return alma.read(data.to_frame().drop_duplicates(), gold="gold", classes=list(data.classes))


def measure(probabilities: np.ndarray, gold: np.ndarray) -> tuple[float, ...]:
    """The `COLUMNS`, over the items with gold. A tie among t classes scores 1/t."""
    probabilities, gold = probabilities[gold >= 0], gold[gold >= 0]
    confidence, of_gold = probabilities.max(axis=1), probabilities[np.arange(len(gold)), gold]
    credit = (of_gold == confidence) / (probabilities == confidence[:, None]).sum(axis=1)
    sure = confidence >= SURE
    right = credit[sure].mean() if sure.any() else np.nan
    return credit.mean(), -np.log(of_gold.clip(1e-6)).mean(), sure.mean(), right


def leave_one_out(sets: dict[str, alma.Annotations]) -> pd.DataFrame:
    """Each set's scores under the constants that have the least mean log loss on the others."""
    scores = np.array([list(_under_each_choice(data)) for data in sets.values()])
    losses = scores[..., COLUMNS.index("log_loss")]
    chosen = (losses.sum(axis=0) - losses).argmin(axis=1)
    return pd.DataFrame(scores[np.arange(len(sets)), chosen], list(sets), COLUMNS)


def _under_each_choice(data: alma.Annotations) -> Iterator[tuple[float, ...]]:
    ballots = Ballots(data, np.arange(len(data.coders)), data.codes.known)
    gold = data.codes.gold[ballots.labelled]
    scored = np.flatnonzero(gold >= 0)
    for strengths in STRENGTHS:
        opinions = opinions_on(ballots, strengths)
        for correlation in CORRELATIONS:
            panel = Panel.of(ballots, opinions, correlation).take(scored)
            for calibration in CALIBRATIONS:
                yield measure(panel.probabilities(calibration), gold[scored])


def _described(scores: pd.DataFrame) -> str:
    accuracy, log_loss, sure, right = scores.mean()
    return (
        f"accuracy {accuracy:.4f}; log loss {log_loss:.3f}; {sure:.1%} sure, "
        f"of which {right:.1%} right"
    )


def _cold_and_warm(method, tables: list[pd.DataFrame]) -> tuple[float, float]:
    """The first run includes what the method imports."""
    return timed(method, tables)[0], median_time(lambda: method(tables), 3)


def _ours(tables: list[pd.DataFrame]) -> None:
    for table in tables:
        alma.aggregate(table)


def _crowd_kit(tables: list[pd.DataFrame]) -> None:
    from crowdkit.aggregation import DawidSkene

    for table in tables:
        DawidSkene().fit_predict_proba(table)
