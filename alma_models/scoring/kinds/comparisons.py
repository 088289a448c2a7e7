"""Scoring utilities against gold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alma_models.data.best_worst import BestWorst
from alma_models.data.comparisons import FIRST, SECOND, Comparisons
from alma_models.data.names import locate
from alma_models.errors import AlmaError, warn
from alma_models.scoring.beating import share_above, utility_draws
from alma_models.text import counted


@dataclass(frozen=True, repr=False)
class RankingScore:
    """How utilities compare with gold. A measure that the gold or the result lacks is NaN.

    Attributes
    ----------
    items : int
        Those with a gold utility.
    kendall, spearman : float
        Their rank correlations with it; Kendall's is tau-b.
    pairs : int
        The distinct pairs that were compared, and of which gold says that one item is better.
    accuracy : float
        The share of them in which that item has the higher utility. Equal utilities count half.
    cross_entropy : float
        The mean of minus the log of `beats` for that item, with half a draw added to each side.
    """

    items: int
    kendall: float
    spearman: float
    pairs: int
    accuracy: float
    cross_entropy: float

    def __repr__(self) -> str:
        parts = []
        if self.items:
            measures = f"Kendall {self.kendall:.3f}, Spearman {self.spearman:.3f}"
            parts.append(f"{counted(self.items, 'item')} ({measures})")
        if self.pairs:
            entropy = (
                "" if np.isnan(self.cross_entropy) else f", cross entropy {self.cross_entropy:.3f}"
            )
            parts.append(f"{counted(self.pairs, 'pair')} (accuracy {self.accuracy:.3f}{entropy})")
        return f"Against gold: {' and '.join(parts)}"


def score(result: Any, data: Comparisons | BestWorst) -> RankingScore:
    labels = getattr(result, "labels", None)
    if not isinstance(labels, pd.DataFrame) or "rank" not in labels:
        raise AlmaError(f"These data are {data.kind}, and the result ranks no items.")
    if not len(data.gold):
        raise AlmaError("These data have no gold. Read them with gold=.")
    place, utility = locate(data.items, labels.index), labels["label"].to_numpy()
    if absent := int((place < 0).sum()):
        warn(f"Left {counted(absent, 'item')} out of the score, since the result lacks them.")
    scored = (place >= 0) & np.isfinite(data.codes.gold_utility)
    both = pd.DataFrame({"ours": utility[place[scored]], "gold": data.codes.gold_utility[scored]})
    kendall, spearman = (both.corr(method).iloc[0, 1] for method in ("kendall", "spearman"))

    pairs = place[_gold_pairs(data if isinstance(data, Comparisons) else data.to_pairs())]
    better, worse = pairs[(pairs >= 0).all(axis=1)].T
    if not (len(both) or len(better)):
        raise AlmaError("The gold decides nothing among the result's items. Check their names.")
    accuracy = entropy = np.nan
    if len(better):
        accuracy = share_above(utility[None], better, worse).mean()
        if (draws := utility_draws(result)) is not None:
            chance = (len(draws) * share_above(draws, better, worse) + 0.5) / (len(draws) + 1)
            entropy = -np.log(chance).mean()
    correlations, fit = (float(kendall), float(spearman)), (float(accuracy), float(entropy))
    return RankingScore(len(both), *correlations, len(better), *fit)


def _gold_pairs(data: Comparisons) -> np.ndarray:
    """Distinct rows of (better, worse)."""
    gold, shown, items = data.gold_outcomes(), data.codes.shown.astype(np.int64), len(data.items)
    ordered = np.concatenate([shown[gold == FIRST], shown[gold == SECOND, ::-1]])
    return np.column_stack(np.divmod(np.unique(ordered @ [items, 1]), items))
