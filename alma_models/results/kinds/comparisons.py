"""The results of a model of choices."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from alma_models.data.choices import Choices
from alma_models.data.ranking import best_first, ranking_table
from alma_models.errors import AlmaError, warn
from alma_models.inference.binding import PlacedModel
from alma_models.inference.posterior import Posterior
from alma_models.results.choosers import profiles
from alma_models.results.profiles import FLAGS, summary
from alma_models.results.summary import ROWS_SHOWN, flag_counts, least_accurate
from alma_models.scoring.beating import beats, utility_draws
from alma_models.text import listed

if TYPE_CHECKING:
    from alma_models.results.record import Fit


def tables(
    data: Choices, placed: PlacedModel, posterior: Posterior, probabilities: np.ndarray
) -> dict[str, Any]:
    model, draws = placed.bound.model, posterior.flat()
    if "utility" not in draws or draws["utility"].shape[1:] != data.items.shape:
        raise AlmaError(f"{model.name} needs a site called 'utility', with a number per item.")
    labels = ranking_table(draws["utility"], data.items).assign(shown=data.labels_per("item"))
    if not model.features and (separation := data.separation()):  # features link every item
        warn(separation)
        labels["component"] = data.components
    found = {"labels": labels, "coders": profiles(data, posterior)}
    if "membership" in draws:
        names = pd.RangeIndex(draws["share"].shape[1], name="community")
        membership = pd.DataFrame(draws["membership"].mean(0, float), data.coders, names)
        shares = summary(draws["share"].T, "share{}") | {"coders": membership.sum()}
        found |= {"membership": membership, "communities": pd.DataFrame(shares, names)}
        found["coders"].insert(1, "community", membership.idxmax(axis=1))
    return found


def facts(fit: "Fit") -> list[str]:
    lines = [fit.data.separation()] if "component" in fit.labels else []
    if utility_draws(fit) is not None:
        top = best_first(fit.labels)
        (leader, rival), first = top.index[:2], top.index[top["rank"] == 1]
        lines.append(
            f"Best: {listed([leader])}, which beats the runner-up, {listed([rival])}, with "
            f"probability {beats(fit, leader, rival):.2f}."
            if len(first) == 1
            else f"Best: {listed(first)}, which are too close for this fit to put in order."
        )
    return [*lines, *flag_counts(fit, FLAGS)]


def shown(fit: "Fit") -> dict[str, pd.DataFrame]:
    caption = "Utilities" if len(fit.labels) <= ROWS_SHOWN else "The highest utilities"
    chosen = {caption: best_first(fit.labels).head(ROWS_SHOWN)}
    if fit.communities is not None:
        chosen["Communities"] = fit.communities
    habits = [name for name in ("reliability", "position_bias") if name in fit.coders]
    for title, table in least_accurate(fit).items():
        chosen[title] = table.drop(columns="flags").join(fit.coders[[*habits, "flags"]])
    return chosen
