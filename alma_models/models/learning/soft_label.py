"""A classifier trained on the votes, or on class probabilities."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import numpyro
from jax import Array

from alma_models.data.annotations import Annotations
from alma_models.likelihoods.classifier import SoftLabels
from alma_models.likelihoods.design import Design
from alma_models.models.declaration import model
from alma_models.models.learning.networks import (
    DROPOUT,
    WEIGHT_SCALE,
    Network,
    classify,
    with_network_settings,
)
from alma_models.models.learning.settings import Learner
from alma_models.models.priors import ByClass, by_class


class Priors(NamedTuple):
    network: Network
    prevalence: np.ndarray
    targets: np.ndarray | None


@with_network_settings
def _priors(
    data: Annotations,
    *,
    targets: Any = None,
    prevalence: ByClass = 1.0,
    hidden: int | None = None,
    weight_scale: float = WEIGHT_SCALE,
    dropout: float = DROPOUT,
    standardise: str = "auto",
    network: Any = None,
) -> Priors:
    """targets : Fit, Consensus, DataFrame (item, class), or Series of classes by item
        What to train on in place of the votes.
    prevalence : number, list, or dict by class
        The concentration of the classes' shares, for an item whose features are all average.
    """
    new_items = data.features is not None and data.features.trained_on is not None
    return Priors(
        Network.of(data, hidden, weight_scale, dropout, standardise, network),
        by_class(data, "prevalence", prevalence),
        None if targets is None or new_items else targets.of_items(data),
    )


@Learner.of
@model(
    priors=_priors,
    event_dims={"prevalence": ["true_class"]},
    conjugate=False,
    exchangeable=True,
    features=True,
    method="adam",
)
def soft_label(design: Design, labels: Array | None = None, *, priors: Priors) -> None:
    """A classifier learns how the votes are shared out, and not only which class wins.

    Each label is drawn from a network's output on its item's features. So the loss is the cross
    entropy with the item's shares of the vote, times its number of votes. Coders are all alike, and
    vote counts are enough. Choose it when disagreement is signal, as on ambiguous items, or to
    train on another model's probabilities.

    References
    ----------
    Peterson, Battleday, Griffiths & Russakovsky (2019). Human uncertainty makes classification more
    robust. ICCV.
    """
    log_classes, targets = classify(design, priors.network, priors.prevalence), None
    if priors.targets is not None and design.features is not None:
        targets = jnp.asarray(priors.targets)[design.features.position]
    numpyro.sample("label", SoftLabels(design, log_classes, targets), obs=labels)
