"""Profiles of the coders who made comparisons or best-worst choices."""

import numpy as np
import pandas as pd
from scipy.special import betainc, betaincinv

from alma_models.data.choices import Choices
from alma_models.data.comparisons import FIRST, TIE, Comparisons
from alma_models.data.consensus import labels_given
from alma_models.data.ranking import TAIL
from alma_models.inference.posterior import Posterior
from alma_models.likelihoods.choices import Habits
from alma_models.results.profiles import BIAS, FLAGS, LEAST_LABELS, SPAMMER_SKILL, SURE, summary
from alma_models.scoring.beating import share_above

POSITION_BIAS = 0.3  # in utility: about what moves an even choice by BIAS
_BUDGET, _MOST_DRAWS = 20_000_000, 200  # draws x pairs, and draws


def profiles(data: Choices, posterior: Posterior) -> pd.DataFrame:
    """What each coder did, beside any habits that the model gives them."""
    pairs = data if isinstance(data, Comparisons) else data.to_pairs()  # type: ignore[attr-defined]
    codes, table = pairs.codes, labels_given(data)
    few = posterior.flat(int(np.clip(_BUDGET // max(len(pairs), 1), 20, _MOST_DRAWS)))["utility"]
    first_is_better, decided = share_above(few, *codes.shown.T), codes.label != TIE

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(codes.coder, values * decided, len(table))

    given, firsts = total(np.ones(len(pairs))), total(codes.label == FIRST)
    right = total(np.where(codes.label == FIRST, first_is_better, 1 - first_is_better))
    # The pairs of one best-worst choice are worth about two that are independent.
    worth = np.minimum(1, 2 * table["labels"].to_numpy() / given.clip(1))
    shapes = 1 + worth * right, 1 + worth * (given - right)
    table["accuracy"] = accuracy = shapes[0] / (shapes[0] + shapes[1])
    table["accuracy_low"], table["accuracy_high"] = (
        betaincinv(*shapes, q) for q in (TAIL, 1 - TAIL)
    )
    crowd_skill = 2 * right.sum() / max(given.sum(), 1) - 1
    adversarial = betainc(*shapes, 0.45) >= SURE
    unskilled = betainc(*shapes, 0.5 + SPAMMER_SKILL * crowd_skill / 2) >= SURE
    biased = np.zeros(len(table), bool)

    if pairs is data:
        table["first"] = firsts / np.where(given, given, np.nan)
        table["ties"] = 1 - given / table["labels"].where(table["labels"] > 0)
        deserved = total(first_is_better) / given.clip(1)
        expected = deserved * accuracy + (1 - deserved) * (1 - accuracy)
        low, high = (betaincinv(1 + firsts, 1 + given - firsts, q) for q in (1 - SURE, SURE))
        biased = (low > expected + BIAS) | (high < expected - BIAS)
    habits = {k: v.T for k, v in posterior.flat(1000).items() if k in Habits._fields}
    for name in (name for name in Habits._fields if name in habits):
        table = table.assign(**summary(habits[name], name + "{}"))
    if posterior.shape != (1, 1):
        if (reliability := habits.get("reliability")) is not None:
            adversarial = _sure(reliability < -0.1)
            unskilled = _sure(reliability < SPAMMER_SKILL)
        if (bias := habits.get("position_bias")) is not None:
            biased = _sure(bias > POSITION_BIAS) | _sure(bias < -POSITION_BIAS)

    raised = unskilled & ~adversarial, biased, adversarial, table["labels"] < LEAST_LABELS
    return table.assign(flags=[", ".join(np.compress(r, FLAGS)) for r in np.column_stack(raised)])


def _sure(holds: np.ndarray) -> np.ndarray:
    return holds.mean(axis=-1) >= SURE
