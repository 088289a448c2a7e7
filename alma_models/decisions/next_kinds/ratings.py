"""The next ratings."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from alma_models import fitting
from alma_models.data.ratings import Ratings
from alma_models.decisions.information import about_value
from alma_models.decisions.next import NextLabels
from alma_models.decisions.next_coders import Pool, ranked_items
from alma_models.errors import AlmaError
from alma_models.results.profiles import INTERVAL


def suggest(data: Ratings, fit: Any, pool: Pool, top: int | None, seed: int) -> NextLabels:
    fit = fitting.fit(data, seed=seed) if fit is None else fit
    if fit.run.gives == "point":
        raise AlmaError(f"{fit.method} gives no uncertainty to reduce. Fit rating by nuts or svi.")
    width = (fit.labels["label_high"] - fit.labels["label_low"]).to_numpy()
    deviation = width / (2 * ndtri((1 + INTERVAL) / 2))
    precision = (fit.coders["scale"] / fit.coders["noise"]).to_numpy() ** 2
    precision = np.append(precision, np.median(precision))

    def worth(items: np.ndarray, coders: np.ndarray) -> np.ndarray:
        return about_value(deviation[items, None] ** 2, precision[coders])

    wanted = np.flatnonzero(np.isnan(data.codes.known))
    items, table = ranked_items(data, pool, wanted, worth, 1, top)
    error = float(np.sqrt(np.mean(deviation[wanted] ** 2)))
    return NextLabels(table.assign(deviation=deviation[items]), np.nan, error, fit.model_name)
