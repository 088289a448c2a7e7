"""The next ratings."""

from typing import Any

import numpy as np

from alma_models import fitting
from alma_models.data.ratings import Ratings
from alma_models.decisions.information import about_value
from alma_models.decisions.next import NextLabels
from alma_models.decisions.next_coders import Pool, ranked_items
from alma_models.errors import AlmaError
from alma_models.results.kinds.ratings import draws_for_values, value_draws

LEAST_ITEMS = 10


def suggest(data: Ratings, fit: Any, pool: Pool, top: int | None, seed: int) -> NextLabels:
    fit = fitting.fit(data, seed=seed) if fit is None else fit
    if fit.run.gives == "point":
        raise AlmaError(f"{fit.method} gives no uncertainty to reduce. Fit rating by nuts or svi.")
    bound = fit._bound()
    values = value_draws(bound.place(), draws_for_values(bound, fit._posterior))
    deviation = bound.data.ruler.unit * _own_deviation(values)
    precision = (fit.coders["scale"] / fit.coders["noise"]).to_numpy() ** 2
    precision = np.append(precision, np.median(precision))

    def worth(items: np.ndarray, coders: np.ndarray) -> np.ndarray:
        return about_value(deviation[items, None] ** 2, precision[coders])

    wanted = np.flatnonzero(np.isnan(data.codes.known))
    items, table = ranked_items(data, pool, wanted, worth, 1, top)
    error = float(np.sqrt(np.mean(deviation[wanted] ** 2)))
    return NextLabels(table.assign(deviation=deviation[items]), np.nan, error, fit.model_name)


def _own_deviation(values: np.ndarray) -> np.ndarray:
    """Of items x draws, less any shift or stretch of all the values together, which no one rating
    could settle. Among a few items that cannot be told from their own errors."""
    mean, size = values.mean(axis=1, dtype=float), len(values)
    if size < LEAST_ITEMS:
        return values.std(axis=1, dtype=float)
    common = np.linalg.qr(np.column_stack([np.ones(size), mean]))[0]
    residual = values - common @ (common.T @ values)
    return residual.std(axis=1) / np.sqrt((1 - np.square(common).sum(axis=1)).clip(0.1))
