"""Confusion matrices that are drawn towards the crowd's."""

from typing import NamedTuple

import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array

from alma_models.data import Annotations
from alma_models.likelihoods import Design, LatentClass, floored_log
from alma_models.models.declaration import model
from alma_models.models.parts import log_rows, sample_prevalence
from alma_models.models.priors import (
    ByClass,
    by_class,
    for_all_coders,
    log_odds,
    positive,
)


class Priors(NamedTuple):
    prevalence: np.ndarray
    typical_mean: np.ndarray
    typical_sd: np.ndarray
    spread: np.ndarray


def pooling_priors(
    data: Annotations,
    *,
    accuracy: float = 0.75,
    strength: float = 5.0,
    spread: float = 1.0,
    prevalence: ByClass = 1.0,
) -> Priors:
    """accuracy, strength : number
        How often a typical label is expected to be right, and how many labels that belief is
        worth. They set a normal prior on the typical log odds of each error.
    spread : number
        The scale of the half-normal priors on the standard deviations of those log odds.
    prevalence : number, list, or dict by class
        The concentration of the classes' shares.
    """
    for_all_coders(accuracy, strength)
    mean, sd = log_odds(data, accuracy, strength)
    return Priors(
        by_class(data, "prevalence", prevalence),
        -mean[0] - np.log(len(data.classes) - 1),
        sd[0],
        positive("spread", spread),
    )


def sample_errors(design: Design, priors: Priors) -> Array:
    """Each coder's log odds of each wrong label against the right one, partly pooled."""
    with design.plates("true_class", wrong_label=design.classes - 1):
        typical = numpyro.sample("typical", dist.Normal(priors.typical_mean, priors.typical_sd))
        spread = numpyro.sample("spread", dist.HalfNormal(priors.spread))
    with design.plates("coder", "true_class", wrong_label=design.classes - 1):
        return numpyro.sample("errors", dist.Normal(typical, spread))


@model(priors=pooling_priors, event_dims={"prevalence": ["true_class"]}, exchangeable=True)
def hierarchical(design: Design, labels: Array | None = None, *, priors: Priors) -> None:
    """Dawid-Skene, with the crowd's typical matrix and its spread learnt from the data.

    A coder's log odds of each error are normal around the crowd's, so those who gave few labels
    borrow from the rest. `wrong_label` counts the other classes in order. Choose it when many
    coders gave few labels.

    References
    ----------
    Paun et al. (2018). Comparing Bayesian models of annotation. TACL 6.
    """
    log_prevalence = floored_log(sample_prevalence(design, priors.prevalence))
    confusion = log_rows(sample_errors(design, priors))
    likelihood = LatentClass.from_log_confusion(design, log_prevalence, confusion)
    numpyro.sample("label", likelihood, obs=labels)
