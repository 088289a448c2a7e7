"""Ordered classes, which coders see through noise and cut at their own thresholds."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from jax.nn import log_sigmoid

from alma_models.data.annotations import Annotations
from alma_models.likelihoods.design import Design
from alma_models.likelihoods.fusion import entrywise
from alma_models.likelihoods.latent_class import LatentClass
from alma_models.likelihoods.summing import floored_log
from alma_models.models.beliefs import Beliefs, Rows, Stated, with_beliefs
from alma_models.models.declaration import model
from alma_models.models.parts import sample_prevalence
from alma_models.models.priors import (
    ByClass,
    ByCoder,
    by_coder,
    positive,
)
from alma_models.models.stated import as_stated


class Priors(NamedTuple):
    prevalence: Rows
    noise: np.ndarray
    noise_sd: np.ndarray
    shift: np.ndarray
    stretch: np.ndarray
    stated: Stated | None = None


@with_beliefs
def _priors(
    data: Annotations,
    beliefs: Beliefs,
    *,
    accuracy: ByCoder = 0.7,
    strength: ByCoder = 3.0,
    shift: float = 0.4,
    stretch: float | None = None,
    prevalence: ByClass = 1.0,
) -> Priors:
    """accuracy, strength : number, or dict by coder
        How often a coder with the usual thresholds is expected to be right on a class with two
        neighbours, and how many labels that belief is worth. They set a log-normal prior on noise.
    shift : number
        The standard deviation of how far a coder's thresholds all move, in steps of the scale.
    stretch : number
        The standard deviation of the log of each gap between a coder's thresholds. By default
        .4 for up to five classes, and .4 * sqrt(3 / (K - 2)) for more.
    prevalence : number, list, or dict by class; or a dict of such dicts by group
        The concentration of the classes' shares.
    """
    data.warn_of_guessed_order("ordinal")
    right = by_coder(data, "accuracy", accuracy, 0.7, 0, 1)
    if stretch is None:  # gaps add up, and would carry a long scale's thresholds off their classes
        stretch = 0.4 * (3 / max(len(data.classes) - 2, 3)) ** 0.5
    return Priors(
        beliefs.prevalence(prevalence),
        0.25 / np.arctanh(right),
        by_coder(data, "strength", strength, 3.0, 0) ** -0.5,
        positive("shift", shift),
        positive("stretch", stretch),
        beliefs.apart(),
    )


@model(
    priors=_priors,
    event_dims={"prevalence": ["true_class"], "thresholds": ["coder", "threshold"]},
    exchangeable=True,
)
def ordinal(design: Design, labels: Array | None = None, *, priors: Priors) -> None:
    """Coders see an item's place on a scale with noise, and report which of their bins it is in.

    The classes stand at 0, 1, 2... in the order of `data.classes`. A coder adds logistic noise of
    their own scale, and compares the result with their thresholds, which are expected half way
    between the classes. Near misses are thus likelier than far ones. Choose it for grades, stages
    and stars.

    References
    ----------
    McCullagh (1980). Regression models for ordinal data. JRSS B 42: the cumulative logit with a
    scale, here for each coder and with the class latent.
    """
    classes = design.classes
    log_prevalence = floored_log(sample_prevalence(design, priors.prevalence))
    with design.plates("coder"):
        noise = numpyro.sample("noise", dist.LogNormal(jnp.log(priors.noise), priors.noise_sd))
        shift = numpyro.sample("shift", dist.Normal(0, priors.shift))
    gaps = jnp.zeros((design.coders, 0))
    if classes > 2:
        with design.plates("coder", inner_label=classes - 2):
            gaps = numpyro.sample("gaps", dist.LogNormal(0, priors.stretch))
    marks = jnp.pad(gaps, ((0, 0), (1, 0))).cumsum(axis=1)
    centre = (classes - 1) / 2 + shift[:, None]
    thresholds = numpyro.deterministic("thresholds", centre + marks - marks.mean(1, keepdims=True))
    likelihood = LatentClass.from_log_confusion(design, log_prevalence, _bins(thresholds, noise))
    numpyro.sample("label", as_stated(likelihood, priors.stated), obs=labels)


def _bins(thresholds: Array, noise: Array) -> Array:
    """Log confusion matrices. A difference of logistics is a product, which loses no precision."""
    edges = thresholds.T  # XLA vectorises the last axis, so the coders stand there
    cuts = (edges - np.arange(len(edges) + 1)[:, None, None]) / noise
    below, above = entrywise(lambda cut: (log_sigmoid(cut), log_sigmoid(-cut)), cuts)
    within = floored_log(-jnp.expm1(-jnp.diff(edges, axis=0) / noise))[None]

    def padded(terms: Array, before: int, after: int) -> Array:
        return jnp.pad(terms, ((0, 0), (before, after), (0, 0)))

    return jnp.moveaxis(padded(below, 0, 1) + padded(above, 1, 0) + padded(within, 1, 1), -1, 0)
