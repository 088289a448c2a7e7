"""Pieces that several models' functions share."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.nn import log_sigmoid, log_softmax
from jaxtyping import Array, Float

from alma_models.likelihoods import Design


def sample_prevalence(
    design: Design, concentration: Float[np.ndarray, " class"]
) -> Float[Array, "*item class"]:
    """The classes' shares. If the items come in groups, each item gets those of its group."""
    if design.groups == 1:
        return numpyro.sample("prevalence", dist.Dirichlet(concentration))
    with design.plates("group"):
        return numpyro.sample("prevalence", dist.Dirichlet(concentration))[design.group]


def even_errors(
    coin: Float[Array, "... class_or_1 2"], classes: int
) -> Float[Array, "... class label"]:
    """Confusion rows from the chances of being right and wrong, with all wrong labels alike."""
    return jnp.where(np.eye(classes, dtype=bool), coin[..., :1], coin[..., 1:] / (classes - 1))


def log_even_errors(
    log_odds: Float[Array, "coder class_or_1 state"], classes: int
) -> Float[Array, "coder class state label"]:
    """The logs of such rows, from the log odds of being right."""
    right = log_sigmoid(log_odds)[..., None]
    wrong = right - log_odds[..., None] - np.log(classes - 1)
    return jnp.where(np.eye(classes, dtype=bool)[:, None], right, wrong)


def log_rows(errors: Float[Array, "... class wrong_label"]) -> Float[Array, "... class label"]:
    """Log confusion rows, from the log odds of each wrong label against the right one."""
    classes = errors.shape[-2]
    below = np.arange(classes) < np.arange(classes)[:, None]
    padding = [(0, 0)] * (errors.ndim - 1)
    before, after = (jnp.pad(errors, [*padding, side]) for side in ((0, 1), (1, 0)))
    return log_softmax(jnp.where(below, before, jnp.where(below.T, after, 0)))
