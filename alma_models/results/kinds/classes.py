"""The results of a model of class labels."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from alma_models.data import Annotations
from alma_models.data.consensus import TIE_MARGIN, answer_tables
from alma_models.inference.binding import PlacedModel
from alma_models.inference.posterior import Posterior
from alma_models.results.communities import community_tables
from alma_models.results.difficulty import difficulty_table
from alma_models.results.profiles import FLAGS, profile
from alma_models.results.summary import ROWS_SHOWN, flag_counts, least_accurate, sureness

if TYPE_CHECKING:
    from alma_models.results.record import Fit


def tables(
    data: Annotations, placed: PlacedModel, posterior: Posterior, probabilities: np.ndarray
) -> dict[str, Any]:
    labels, shares = answer_tables(data, probabilities, TIE_MARGIN)
    profiles = profile(placed, posterior, probabilities)
    communities, membership = community_tables(placed, posterior, profiles.prevalence)
    if membership is not None:
        profiles.coders.insert(1, "community", membership.idxmax(axis=1))
    return profiles._asdict() | {
        "labels": labels,
        "probabilities": shares,
        "difficulty": difficulty_table(placed, posterior, labels),
        "communities": communities,
        "membership": membership,
    }


def facts(fit: "Fit") -> list[str]:
    return [sureness(fit.labels, "item", fit.data.codes.counts), *flag_counts(fit, FLAGS)]


def shown(fit: "Fit") -> dict[str, pd.DataFrame]:
    chosen = {"Classes": fit.prevalence}
    if fit.prevalence_by_group is not None and len(fit.prevalence_by_group) <= 2 * ROWS_SHOWN:
        chosen["Classes by group"] = fit.prevalence_by_group
    if fit.communities is not None:
        chosen["Communities"] = fit.communities[["share", "share_low", "share_high", "accuracy"]]
    if fit.difficulty is not None:
        chosen["The hardest items"] = fit.difficulty.head(ROWS_SHOWN // 2)
    return chosen | least_accurate(fit)
