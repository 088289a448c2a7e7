"""`beats`: how sure a result is that one item is better than another."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from alma_models.data.choices import Choices
from alma_models.data.names import locate
from alma_models.data.ranking import Ranking, best_first
from alma_models.errors import AlmaError
from alma_models.text import listed

MOST_ITEMS = 2000  # in a table of all against all
_AT_ONCE = 2_000_000  # draws x pairs


def beats(result: Any, first: Any = None, second: Any = None) -> Any:
    """The posterior probability that one item's utility is above another's.

    That is how sure the order is. For how often a coder would pick each item, see `predict`.

    Parameters
    ----------
    result : Fit or prediction
        Of comparisons or best-worst choices.
    first, second : name, or list of names, optional
        By default `first` is every item, and `second` is the same as `first` if that is a list,
        and otherwise every item. Items that are not listed come best first.

    Returns
    -------
    float, pandas.Series or pandas.DataFrame
        For two names, one name, or none. A row's item beats a column's.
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
    return table.iloc[tuple(0 if _is_name(names) else slice(None) for names in (first, second))]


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
