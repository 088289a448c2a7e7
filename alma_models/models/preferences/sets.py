"""Choosing the best of a set, and then the worst."""

import numpyro
from jax import Array

from alma_models.data.choices import Choices
from alma_models.likelihoods.choices import BestThenWorst, ChoiceDesign
from alma_models.models.declaration import model
from alma_models.models.preferences.habits import sample_habits
from alma_models.models.preferences.utilities import DIMS, Priors, sample_utilities, utility_priors


def set_priors(data: Choices, *, spread: float | None = None, reliability: bool = False) -> Priors:
    """spread : the utilities' standard deviation. By default it is learnt, from Gamma(2, 4/3).
    reliability : whether each coder has a multiplier of utilities, which averages 1 and is 0 for a
        coder who guesses.
    """
    information = BestThenWorst.information * (4 / data.places) ** 1.5
    return utility_priors(data, information, spread, reliability, False)


@model(priors=set_priors, event_dims=DIMS, exchangeable=True, kind="best_worst")
def best_worst(design: ChoiceDesign, labels: Array | None = None, *, priors: Priors) -> None:
    """A coder picks the best item of a set, and then the worst of the rest.

    The best is drawn in proportion to exp(utility), and the worst to exp(-utility). Unlike
    counting, it allows for the company that each item was shown in, and it gives intervals.

    References
    ----------
    Marley & Louviere (2005). Some probabilistic models of best, worst, and best-worst choices.
    Journal of Mathematical Psychology.
    """
    utility = sample_utilities(priors)
    habits = sample_habits(priors.habits)
    numpyro.sample("label", BestThenWorst(design, utility, habits), obs=labels)
