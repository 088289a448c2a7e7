"""Preference learning with a Gaussian process."""

import numpyro
from jax import Array

from alma_models.likelihoods.choices import ChoiceDesign, Probit
from alma_models.models.declaration import model
from alma_models.models.preferences.habits import sample_habits
from alma_models.models.preferences.process import DIMS, Priors, process_priors, sample_consensus


@model(
    priors=process_priors,
    event_dims=DIMS,
    exchangeable=True,
    kind="comparisons",
    features=True,
    method="svi",
)
def gppl(design: ChoiceDesign, labels: Array | None = None, *, priors: Priors) -> None:
    """Thurstone's model, in which items with similar features have similar utilities.

    Utility is a Gaussian process with a Matérn 3/2 kernel, plus a part that is each item's own.
    Choose it when items have few comparisons, or to score items that have none.

    References
    ----------
    Chu & Ghahramani (2005). Preference learning with Gaussian processes. ICML.
    Simpson & Gurevych (2018). Finding convincing arguments using scalable Bayesian preference
    learning. TACL.
    """
    utility = sample_consensus(priors)
    habits = sample_habits(priors.habits)
    numpyro.sample("label", Probit(design, utility, habits), obs=labels)
