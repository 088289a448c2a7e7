"""A hidden Markov model of words and tags."""

import numpyro
from jax import Array

from alma_models.likelihoods.chain_design import ChainDesign
from alma_models.likelihoods.latent_chain import LatentChain
from alma_models.models.sequences import coders, parts
from alma_models.models.sequences.bsc import Priors, chain_model


@chain_model
def hmm_crowd(design: ChainDesign, labels: Array | None = None, *, priors: Priors) -> None:
    """The true tags are a chain that emits the words, and a coder has an accuracy on each tag.

    A rare word is emitted as its shape: its capitals and digits. A coder's errors are all alike,
    and independent from token to token. Choose it when coders tagged too little for `bsc`.

    References
    ----------
    Nguyen, Wallace, Li, Nenkova & Lease (2017). Aggregating and predicting sequence labels from
    crowd annotations. ACL.
    """
    log_moves = parts.sample_log_moves(design, priors.moves)
    log_words = parts.sample_log_words(design, priors.vocabulary)
    log_confusion = coders.vector(design, priors.confusion)
    numpyro.sample("label", LatentChain(design, log_moves, log_confusion, log_words), obs=labels)
