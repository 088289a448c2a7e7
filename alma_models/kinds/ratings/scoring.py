"""Scoring numeric answers, and each coder, against gold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alma_models.data.names import Answers, as_index
from alma_models.data.numbers import as_numbers
from alma_models.data.ratings import RatingCodes, Ratings
from alma_models.errors import AlmaError
from alma_models.scoring.matching import scored_items
from alma_models.text import correlations, counted


@dataclass(frozen=True, eq=False, repr=False)
class RatingScore:
    """How numeric answers compare with gold.

    Attributes
    ----------
    items : int
        The items scored: those with gold, less any whose answer was known to the result.
    rmse, mae : float
        The root mean square error, and the mean absolute error.
    pearson, spearman, kendall : float
        Correlations, the last being tau-b. They are NaN if either side never varies.
    coverage : float
        The share of the intervals that hold gold, or NaN if there are none.
    coders : pandas.DataFrame
        By coder: `labels` on items with gold, and their mean error as `bias`, and `rmse`.
    """

    items: int
    rmse: float
    mae: float
    pearson: float
    spearman: float
    kendall: float
    coverage: float
    coders: pd.DataFrame

    def __repr__(self) -> str:
        errors = f"RMSE {self.rmse:.4g}, MAE {self.mae:.4g}"
        related = correlations(Pearson=self.pearson, Spearman=self.spearman, Kendall=self.kendall)
        return f"Against gold, on {counted(self.items, 'item')}: {errors}, {related}"


def score(result: Any, data: Ratings | Answers) -> RatingScore:
    data = data if isinstance(data, Ratings) else _gold_alone(data)
    if result.probabilities is not None:
        raise AlmaError("This result has classes, and the data are ratings. Read both as one kind.")
    scored, row = scored_items(result, result.labels.index, data)
    answers = result.labels.reindex(columns=["label", "label_low", "label_high"])
    label, low, high = answers.to_numpy(float)[row[scored]].T
    gold = data.codes.gold[scored]
    varies = np.ptp(label) > 0 and np.ptp(gold) > 0
    return RatingScore(
        items=len(gold),
        rmse=float(np.sqrt(np.mean((label - gold) ** 2))),
        mae=float(np.abs(label - gold).mean()),
        **{
            name: float(pd.Series(label).corr(pd.Series(gold), name)) if varies else np.nan
            for name in ("pearson", "spearman", "kendall")
        },
        coverage=np.nan if np.isnan(low).any() else float(np.mean((low <= gold) & (gold <= high))),
        coders=_by_coder(data),
    )


def _gold_alone(gold: Answers) -> Ratings:
    """As ratings of these items by nobody."""
    cells = pd.Series([value for _, value in gold.items()], dtype=object, name="gold")
    numbers, none = as_numbers(cells, (), "gold answers", []), np.empty(0, np.int32)
    codes = RatingCodes(none, none, np.empty(0), numbers, np.full(len(numbers), np.nan))
    return Ratings(items=as_index(gold.keys()), coders=pd.Index([], name="coder"), codes=codes)


def _by_coder(data: Ratings) -> pd.DataFrame:
    codes = data.codes
    error = pd.Series(codes.label - codes.gold[codes.item])
    errors, squares = error.groupby(codes.coder), (error**2).groupby(codes.coder)
    table = {"labels": errors.count(), "bias": errors.mean(), "rmse": squares.mean() ** 0.5}
    return pd.DataFrame(table).reindex(range(len(data.coders))).set_axis(data.coders)
