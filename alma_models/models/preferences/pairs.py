"""The two classic models of comparisons."""

import numpyro
from jax import Array

from alma_models.data.choices import Choices
from alma_models.likelihoods.choices import ChoiceDesign, Logistic, Probit
from alma_models.models.declaration import model
from alma_models.models.preferences.habits import sample_habits
from alma_models.models.preferences.utilities import DIMS, Priors, sample_utilities, utility_priors


def logistic_priors(
    data: Choices,
    *,
    spread: float | None = None,
    reliability: bool = False,
    position_bias: bool = False,
) -> Priors:
    """spread : the utilities' standard deviation. By default it is learnt, from Gamma(2, 4/3).
    reliability : whether each coder has a multiplier of differences in utility, which averages 1
        and is 0 for a coder who guesses, and a tie margin of their own.
    position_bias : whether each coder adds something to the utility of the item shown first.
    """
    return utility_priors(data, Logistic.information, spread, reliability, position_bias)


def probit_priors(
    data: Choices,
    *,
    spread: float | None = None,
    reliability: bool = False,
    position_bias: bool = False,
) -> Priors:
    """spread, reliability, position_bias : as for `bradley_terry`."""
    return utility_priors(data, Probit.information, spread, reliability, position_bias)


@model(priors=logistic_priors, event_dims=DIMS, exchangeable=True, kind="comparisons")
def bradley_terry(design: ChoiceDesign, labels: Array | None = None, *, priors: Priors) -> None:
    """The log odds that one item wins are the difference in utility.

    If the data have ties, a win needs a lead beyond a margin, and anything nearer is a tie. Choose
    it for a leaderboard: one unit of utility is 174 Elo points.

    References
    ----------
    Bradley & Terry (1952). Rank analysis of incomplete block designs. Biometrika.
    Rao & Kupper (1967). Ties in paired-comparison experiments. JASA.
    """
    utility = sample_utilities(priors)
    habits = sample_habits(priors.habits)
    numpyro.sample("label", Logistic(design, utility, habits), obs=labels)


@model(priors=probit_priors, event_dims=DIMS, exchangeable=True, kind="comparisons")
def thurstone(design: ChoiceDesign, labels: Array | None = None, *, priors: Priors) -> None:
    """A coder sees the difference in utility through standard normal noise.

    Ties are as in `bradley_terry`, whose utilities are about 1.7 times these. Here an upset
    between distant items is more surprising, so careless labels do more harm.

    References
    ----------
    Thurstone (1927). A law of comparative judgment. Psychological Review.
    Glenn & David (1960). Ties in paired-comparison experiments using a modified
    Thurstone-Mosteller model. Biometrics.
    """
    utility = sample_utilities(priors)
    habits = sample_habits(priors.habits)
    numpyro.sample("label", Probit(design, utility, habits), obs=labels)
