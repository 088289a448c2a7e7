"""Items in order of utility: the tables, and the record of a prediction."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from alma_models.data.consensus import Consensus

TAIL = 0.05  # of a 90% interval
_DECIMALS = 5  # utilities that agree this far share a rank


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Consensus):
    """A prediction of utilities, which keeps its draws for `beats` and `score`."""

    _utilities: np.ndarray = field(kw_only=True)  # draws x items


def ranks(utility: np.ndarray) -> np.ndarray:
    """1 for the highest. Equals share the better rank."""
    return pd.Series(utility.round(_DECIMALS)).rank(method="min", ascending=False).to_numpy(int)


def ranking_table(draws: np.ndarray, items: pd.Index) -> pd.DataFrame:
    """Utilities and ranks with 90% intervals, from draws x items. One draw gives no interval."""
    mean, places = draws.mean(axis=0, dtype=float), np.empty(draws.shape, np.int32)
    for row, utility in zip(places, draws, strict=True):
        row[np.argsort(-utility)] = np.arange(1, len(items) + 1)
    columns = {"label": mean, **_interval(draws, "label")}
    columns |= {"rank": ranks(mean), **_interval(places, "rank")}
    return pd.DataFrame(columns, items)


def _interval(draws: np.ndarray, name: str) -> dict[str, np.ndarray]:
    ends = np.quantile(draws, [TAIL, 1 - TAIL], axis=0, method="nearest")
    ends = ends.astype(float if ends.dtype.kind == "f" else int)
    low, high = ends if len(draws) > 1 else ends * np.nan
    return {f"{name}_low": low, f"{name}_high": high}
