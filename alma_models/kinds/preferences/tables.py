"""The results of a model of choices."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betainc, betaincinv

from alma_models.data.choices import Choices
from alma_models.data.comparisons import FIRST, TIE, Comparisons
from alma_models.data.consensus import labels_given
from alma_models.data.ranking import best_first, ranking_table
from alma_models.errors import AlmaError, warn
from alma_models.inference.binding import PlacedModel
from alma_models.inference.posterior import Posterior
from alma_models.intervals import quantiles
from alma_models.kinds.preferences.kind import C
from alma_models.kinds.preferences.scoring import beats, share_above, utility_draws
from alma_models.likelihoods.choices import Habits
from alma_models.results.coefficients import coefficient_table
from alma_models.results.record import Fit
from alma_models.results.summary import ROWS_SHOWN, flag_counts, least_accurate
from alma_models.scoring.coders import (
    BIAS,
    FLAGS,
    LEAST_LABELS,
    SPAMMER_SKILL,
    SURE,
    flag_texts,
    summary,
    sure,
)
from alma_models.text import listed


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
    found, sway = {"labels": labels}, None
    if (coefficients := coefficient_table(placed.bound, posterior)) is not None:
        found["coefficients"] = coefficients
        sway = placed.bound.priors.bias.of_slopes(coefficients["estimate"].to_numpy())
        if mimicked := placed.bound.priors.bias.mimicked(data):
            warn(
                f"In bias, {listed(mimicked)} hardly varies once the two items are known, so only "
                "the priors part its effect from their utilities. Drop that term, as '0 +' does "
                "the intercept, unless the utilities are to be what a regression on it leaves."
            )
    found["coders"] = profiles(data, posterior, sway)
    for caution in _position_cautions(data, found["coders"]):
        warn(caution)
    if "membership" in draws:
        names = pd.RangeIndex(draws["share"].shape[1], name="community")
        membership = pd.DataFrame(draws["membership"].mean(0, float), data.coders, names)
        shares = summary(draws["share"].T, "share{}") | {"coders": membership.sum()}
        found |= {"membership": membership, "communities": pd.DataFrame(shares, names)}
        found["coders"].insert(1, "community", membership.idxmax(axis=1))
    return found


def _position_cautions(data: Choices, coders: pd.DataFrame) -> list[str]:
    if not (isinstance(data, Comparisons) and data._winner_first and "position_bias" in coders):
        return []
    return [
        "Do not rely on this ranking: the winner is always listed first, so position_bias explains "
        "every choice. Leave it out, or give the items in the order in which they were shown."
    ]


def facts(fit: Fit[C]) -> list[str]:
    lines: list[str] = [str(fit.data.separation())] if "component" in fit.labels else []
    lines += _position_cautions(fit.data, fit.coders)
    if utility_draws(fit) is not None:
        top = best_first(fit.labels)
        (leader, rival), first = top.index[:2], top.index[top["rank"] == 1]
        lines.append(
            f"Best: {listed([leader])}, which beats the runner-up, {listed([rival])}, with "
            f"probability {beats(fit, leader, rival):.2f}."
            if len(first) == 1
            else f"Best: {listed(first)}, which are too close for this fit to put in order."
        )
    return [*lines, *flag_counts(fit.data, fit.coders, FLAGS)]


def shown(fit: Fit[C]) -> dict[str, pd.DataFrame]:
    caption = "Utilities" if len(fit.labels) <= ROWS_SHOWN else "The highest utilities"
    chosen = {caption: best_first(fit.labels).head(ROWS_SHOWN)}
    if fit.communities is not None:
        chosen["Communities"] = fit.communities
    habits: list[str] = [name for name in ("reliability", "position_bias") if name in fit.coders]
    for title, table in least_accurate(fit.data, fit.coders).items():
        chosen[title] = table.drop(columns="flags").join(fit.coders[[*habits, "flags"]])
    return chosen


POSITION_BIAS = 0.3  # in utility: about what moves an even choice by BIAS
_BUDGET, _MOST_DRAWS = 20_000_000, 200  # draws x pairs, and draws


def profiles(data: Choices, posterior: Posterior, sway: np.ndarray | None = None) -> pd.DataFrame:
    """What each coder did, beside any habits that the model gives them.

    The flags allow for a formula's `sway` of each lead: to like long answers is not to guess.
    """
    pairs = data if isinstance(data, Comparisons) else data.to_pairs()  # type: ignore[attr-defined]
    codes, table = pairs.codes, labels_given(data)
    few = posterior.flat(int(np.clip(_BUDGET // max(len(pairs), 1), 20, _MOST_DRAWS)))["utility"]
    first_is_better, decided = share_above(few, *codes.shown.T), codes.label != TIE

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(codes.coder, values * decided, len(table))

    given, firsts = total(np.ones(len(pairs))), total(codes.label == FIRST)
    # The pairs of one best-worst choice are worth about two that are independent.
    worth = np.minimum(1, 2 * table["labels"].to_numpy() / given.clip(1))

    def followed(first_leads: np.ndarray) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
        right = total(np.where(codes.label == FIRST, first_leads, 1 - first_leads))
        return right, (1 + worth * right, 1 + worth * (given - right))

    right, shapes = followed(first_is_better)
    table["accuracy"] = shapes[0] / (shapes[0] + shapes[1])
    table["accuracy_low"], table["accuracy_high"] = (betaincinv(*shapes, q) for q in quantiles())
    if sway is not None:
        first, second = codes.shown.T
        first_is_better = (few[:, first] - few[:, second] > -sway).mean(axis=0)
        right, shapes = followed(first_is_better)
    accuracy = shapes[0] / (shapes[0] + shapes[1])
    crowd_skill = 2 * right.sum() / max(given.sum(), 1) - 1
    adversarial = betainc(*shapes, 0.45) >= SURE
    unskilled = betainc(*shapes, 0.5 + SPAMMER_SKILL * crowd_skill / 2) >= SURE
    biased = np.zeros(len(table), bool)

    if isinstance(data, Comparisons):
        table["first"] = firsts / np.where(given, given, np.nan)
        table["ties"] = 1 - given / table["labels"].where(table["labels"] > 0)
        deserved = total(first_is_better) / given.clip(1)
        expected = deserved * accuracy + (1 - deserved) * (1 - accuracy)
        low, high = (betaincinv(1 + firsts, 1 + given - firsts, q) for q in (1 - SURE, SURE))
        if not data._winner_first:
            biased = (low > expected + BIAS) | (high < expected - BIAS)
    habits = {k: v.T for k, v in posterior.flat(1000).items() if k in Habits._fields}
    for name in (name for name in Habits._fields if name in habits):
        table = table.assign(**summary(habits[name], name + "{}"))
    if posterior.shape != (1, 1):
        if (reliability := habits.get("reliability")) is not None:
            adversarial = sure(reliability < -0.1)
            unskilled = sure(reliability < SPAMMER_SKILL)
        if (bias := habits.get("position_bias")) is not None:
            biased = sure(bias > POSITION_BIAS) | sure(bias < -POSITION_BIAS)

    raised = unskilled & ~adversarial, biased, adversarial, table["labels"] < LEAST_LABELS
    return table.assign(flags=flag_texts(raised))
