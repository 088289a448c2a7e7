"""Bayesian sequence combination."""

from functools import partial
from typing import NamedTuple

import numpy as np
import numpyro
from jax import Array

from alma_models.data.sequences import Sequences
from alma_models.errors import require_choice
from alma_models.likelihoods.chain_design import ChainDesign
from alma_models.likelihoods.latent_chain import LatentChain
from alma_models.models.declaration import model
from alma_models.models.priors import ByCoder, by_coder, positive, rounded
from alma_models.models.sequences import coders as coder_models
from alma_models.models.sequences import parts


class Priors(NamedTuple):
    moves: np.ndarray
    vocabulary: np.ndarray
    confusion: np.ndarray


def chain_priors(
    data: Sequences,
    *,
    accuracy: ByCoder = None,
    strength: ByCoder = None,
    moves: float = 1.0,
    vocabulary: float = 0.1,
) -> Priors:
    """accuracy, strength : number, or dict by coder
        How often a coder is expected to be right, and how many tags that belief is worth. By
        default a row has 8 on the right tag, and 1 on each wrong one up to a total of 8.
    moves : number
        The concentration of each legal move from one true tag to the next.
    vocabulary : number
        The concentration of each word under each true tag.
    """
    classes = len(data.classes)
    usual = min(classes + 7, 16)
    right = by_coder(data, "accuracy", accuracy, 8 / usual, 0, 1)[:, None, None]
    total = by_coder(data, "strength", strength, usual, 0)[:, None, None]
    rows = total * np.where(np.eye(classes), right, (1 - right) / (classes - 1))
    return Priors(positive("moves", moves), positive("vocabulary", vocabulary), rounded(rows))


chain_model = partial(
    model,
    event_dims=parts.EVENT_DIMS | coder_models.EVENT_DIMS,
    coords=coder_models.COORDS,
    conjugate=True,
    exchangeable=True,
    kind="sequences",
)


@chain_model(priors=chain_priors)
def bsc(
    design: ChainDesign,
    labels: Array | None = None,
    *,
    priors: Priors,
    coders: str = "sequential",
    words: bool = True,
) -> None:
    """The true tags are a chain, and a coder's tag depends on their own previous one.

    Each true tag follows the one before by a legal move, and emits its word. Each coder's tag is
    drawn from their row for the true tag. Choose it for spans of any kind.

    `coders` is what each coder has: one "accuracy"; a chance to "spam", as in `mace`; a "vector" of
    accuracies by true tag; a confusion "matrix"; or a "sequential" matrix for each value of their
    own previous tag, which sees who misses starts or cuts ends short. `words=False` ignores the
    text.

    References
    ----------
    Simpson & Gurevych (2019). A Bayesian approach for sequence tagging with crowds. EMNLP.
    """
    require_choice("model of coders", coders, coder_models.CODER_MODELS)
    log_moves = parts.sample_log_moves(design, priors.moves)
    log_words = parts.sample_log_words(design, priors.vocabulary, "word") if words else None
    log_confusion = coder_models.CODER_MODELS[coders](design, priors.confusion)
    numpyro.sample("label", LatentChain(design, log_moves, log_confusion, log_words), obs=labels)
