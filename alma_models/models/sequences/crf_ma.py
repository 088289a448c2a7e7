"""A conditional random field learnt from several coders."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array

from alma_models.data.sequences import Sequences
from alma_models.errors import AlmaError, warn
from alma_models.likelihoods.chain_design import ChainDesign
from alma_models.likelihoods.reliable_coder import ReliableCoder
from alma_models.likelihoods.summing import floored_log
from alma_models.models.declaration import model
from alma_models.models.priors import positive
from alma_models.text import counted

# The features of a token: a facet of the token this many places on.
FEATURES = {
    **{f"{facet}_weight": (facet, 0) for facet in ("lowercase", "shape", "prefix", "suffix")},
    **{f"{facet}_before_weight": (facet, -1) for facet in ("word", "shape")},
    **{f"{facet}_after_weight": (facet, 1) for facet in ("word", "shape")},
}


class Priors(NamedTuple):
    weights: np.ndarray
    trust: np.ndarray


def _priors(data: Sequences, *, weights: float = 1.0, trust: float = 1.0) -> Priors:
    """weights : number
        The deviation of each weight of the CRF.
    trust : number
        The deviation of each coder's log odds of being the reliable one.
    """
    if not data.facets:
        raise AlmaError("crf_ma learns from the tokens, and these data have none. Set token=.")
    if len(data) and (partial := data.partly_tagged()).any():
        cause = f"No coder tagged all of {counted(int(partial.sum()), 'sequence')}"
        if partial.sum() == (data.observations("item") > 0).sum() and data.text.frequency.all():
            raise AlmaError(f"{cause}, so crf_ma can learn nothing. Fill the gaps, or fit bsc.")
        warn(f"{cause}, so crf_ma ignores their tags.")
    return Priors(positive("weights", weights), positive("trust", trust))


@model(priors=_priors, event_dims={"guess": ["label"]}, exchangeable=True, kind="sequences")
def crf_ma(design: ChainDesign, labels: Array | None = None, *, priors: Priors) -> None:
    """One coder of each sequence is reliable, and follows a CRF; the others tag at random.

    The CRF scores each tag by its token's word, shape and affixes, its neighbours, and the tag
    before. Who is reliable is summed out. The others guess by their own habits: if all tags were
    equally likely from them, a coder who marks nothing would look the most reliable. Choose it to
    tag new text; its consensus can only be one coder's tags, so for labelled text `bsc` is better.

    References
    ----------
    Rodrigues, Pereira & Ribeiro (2014). Sequence labeling with multiple annotators. Machine
    Learning 95.
    """
    scores = jnp.zeros((design.items, design.classes))
    for name, (facet, offset) in FEATURES.items():
        with design.plates(facet, "true_class"):
            weight = numpyro.sample(name, dist.Normal(0, priors.weights))
        scores += design.of_neighbour(weight[design.text[facet]], offset)
    with design.plates("previous_class", "true_class"):
        log_moves = numpyro.sample("move_weight", dist.Normal(0, 3 * priors.weights))
    with design.plates("coder"):
        log_trust = numpyro.sample("trust", dist.Normal(0, priors.trust))
        guess = numpyro.sample("guess", dist.Dirichlet(jnp.full(design.classes, 2.0)))
    likelihood = ReliableCoder(design, scores, log_moves, log_trust, floored_log(guess))
    numpyro.sample("label", likelihood, obs=labels)
