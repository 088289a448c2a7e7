"""Scoring utilities against gold, and `beats`: how surely one item is better than another."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alma_models.data.best_worst import BestWorst
from alma_models.data.choices import Choices
from alma_models.data.comparisons import FIRST, SECOND, Comparisons
from alma_models.data.names import locate
from alma_models.data.ranking import Ranking, best_first
from alma_models.errors import AlmaError, warn
from alma_models.text import correlations, counted, listed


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
            measures = correlations(Kendall=self.kendall, Spearman=self.spearman)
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
    kendall, spearman = (both.corr(method).to_numpy()[0, 1] for method in ("kendall", "spearman"))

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


MOST_ITEMS = 2000  # in a table of all against all
_AT_ONCE = 2_000_000  # draws x pairs


def beats(result: Any, first: Any = None, second: Any = None) -> Any:
    """The posterior probability that one item's utility is above another's.

    That is how sure the order is. For how often a coder would pick each item, see `predict`.

    Parameters
    ----------
    result : Fit or prediction
        It must be of comparisons or best-worst choices.
    first, second : name, or list of names, optional
        By default `first` is every item, and `second` is the same as `first` if that is a list,
        and otherwise every item. Items that are not listed come best first.

    Returns
    -------
    float, pandas.Series or pandas.DataFrame
        These are for two names, one name, and none. A row's item beats a column's.

    Examples
    --------
    >>> import alma_models as alma
    >>> data = alma.simulate("bradley_terry", items=4, coders=3)
    >>> fit = alma.fit(data, "bradley_terry", warmup=200, draws=300)
    >>> round(float(alma.beats(fit, 0, 1) + alma.beats(fit, 1, 0)), 6)
    1.0
    >>> alma.beats(fit).shape
    (4, 4)
    """
    draws = utility_draws(result)
    if draws is None:
        raise AlmaError(
            "beats needs draws of utilities: a fit of comparisons or best-worst choices by nuts "
            "or svi, or a prediction from one."
        )
    second = first if second is None and not isinstance(first, Hashable) else second
    rows, columns = (_positions(result.labels, names) for names in (first, second))
    if len(rows) * len(columns) > MOST_ITEMS**2:
        raise AlmaError(
            f"A table of {len(rows):,} by {len(columns):,} items is too large. List those that "
            "you want, as in beats(fit, fit.labels.nsmallest(20, 'rank').index)."
        )
    chances = share_above(draws, rows.repeat(len(columns)), np.tile(columns, len(rows)))
    items = result.labels.index
    table = pd.DataFrame(
        chances.reshape(len(rows), -1), items[rows].rename("first"), items[columns].rename("second")
    )
    at: Any = tuple(0 if _is_name(names) else slice(None) for names in (first, second))
    return table.iloc[at]


def utility_draws(result: Any) -> np.ndarray | None:
    """Draws x items, if the result has more than a point."""
    if isinstance(result, Ranking):
        draws = result._utilities
    elif isinstance(getattr(result, "data", None), Choices):
        draws = result._posterior.flat()["utility"]
    else:
        return None
    return draws if len(draws) > 1 else None


def share_above(draws: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each pair, the share of the draws in which the first is higher. Equal counts half."""
    by_item, step = np.ascontiguousarray(draws.T), max(_AT_ONCE // len(draws), 1)
    leads = [
        np.sign(by_item[first[at : at + step]] - by_item[second[at : at + step]]).mean(1, float)
        for at in range(0, len(first), step)
    ]
    return (1 + np.concatenate(leads)) / 2


def _is_name(names: Any) -> bool:
    return names is not None and isinstance(names, Hashable) and not isinstance(names, range)


def _positions(labels: pd.DataFrame, names: Any) -> np.ndarray:
    if names is None:
        return best_first(labels.reset_index(drop=True)).index.to_numpy()
    wanted = [names] if _is_name(names) else list(names)
    found = locate(wanted, labels.index)
    if not wanted or (found < 0).any():
        strangers = [name for name, place in zip(wanted, found, strict=True) if place < 0]
        raise AlmaError(
            f"There is no item [{listed(strangers)}]. Choose from {listed(labels.index)}."
        )
    return found
