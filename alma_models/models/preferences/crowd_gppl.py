"""Each coder's taste as a blend of a few latent factors."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array

from alma_models.data.choices import Choices
from alma_models.errors import require_whole
from alma_models.likelihoods.choices import ChoiceDesign, Probit
from alma_models.models.declaration import model
from alma_models.models.preferences import process
from alma_models.models.preferences.habits import require_coders, sample_habits
from alma_models.models.preferences.kernel import Kernel, missed
from alma_models.models.preferences.process import (
    INDUCING,
    Priors,
    Process,
    evaluated,
    sample_consensus,
)
from alma_models.models.preferences.whitening import Geometry, sample_normal

LOADING_INFORMATION = 0.1  # what one comparison says of its coder's loading
CODER_INDUCING = 100


class Tastes(NamedTuple):
    """The geometry of the factors' weights and of the loadings, and any process over coders."""

    weights: Geometry
    loadings: Geometry
    coders: Process | None


def factor_priors(
    data: Choices,
    *,
    factors: int = 5,
    inducing: int = INDUCING,
    length_scale: float | list[float] = 1.0,
    spread: float | None = None,
    own_spread: float | None = None,
    reliability: bool = True,
    position_bias: bool = False,
) -> Priors:
    """factors : the most that there are. Each one's standard deviation is learnt, from
        Gamma(2, 4), so spare ones shrink.
    inducing, length_scale, spread, own_spread, reliability, position_bias : as for `gppl`.
        Reliability, which is a coder's loading on the consensus, is on by default.
    """
    require_coders(data, "crowd_gppl")
    require_whole("factors", factors, 1)
    priors = process.process_priors(
        data,
        inducing=inducing,
        length_scale=length_scale,
        spread=spread,
        own_spread=own_spread,
        reliability=reliability,
        position_bias=position_bias,
    )
    given, each = LOADING_INFORMATION * data.labels_per("coder"), np.ones(factors)
    weights, loadings = (
        Geometry.independent(np.outer(part, each)) for part in (priors.process.information, given)
    )
    coders = None if data.coder_features is None else _over(data.coder_features.dense(), given)
    return priors._replace(tastes=Tastes(weights, loadings, coders))


@model(
    priors=factor_priors,
    event_dims=process.DIMS
    | {"factor": ["item", "latent_factor"], "coder_weight": ["coder_basis", "latent_factor"]}
    | {name: ["latent_factor"] for name in ("taste_spread", "loading_level")}
    | {name: ["basis", "latent_factor"] for name in ("taste", "taste_whitened")}
    | {name: ["coder", "latent_factor"] for name in ("loading", "loading_whitened")},
    exchangeable=True,
    kind="comparisons",
    features=True,
    method="svi",
)
def crowd_gppl(design: ChoiceDesign, labels: Array | None = None, *, priors: Priors) -> None:
    """A coder's utilities are the consensus plus their own blend of a few shared factors.

    Each factor is a Gaussian process over the items' features. The coders' loadings on them
    average 0, so the consensus is the average coder's. If coders have features, similar coders
    have similar loadings. Choose it to predict what each person would prefer.

    References
    ----------
    Simpson & Gurevych (2020). Scalable Bayesian preference learning for crowds. Machine Learning.
    """
    utility, tastes = sample_consensus(priors), priors.tastes
    factors = tastes.weights.information.shape[1]
    taste_spread = numpyro.sample("taste_spread", dist.Gamma(2, 4).expand([factors]).to_event())
    taste = numpyro.deterministic("taste", sample_normal("taste", tastes.weights, taste_spread))
    factor = numpyro.deterministic("factor", evaluated(priors.process, taste))
    loading = _sample_loadings(tastes, factors)
    habits = sample_habits(priors.habits)
    numpyro.sample("label", Probit(design, utility, habits, factor, loading), obs=labels)


def _sample_loadings(tastes: Tastes, factors: int) -> Array:
    """Standard normal, with a share of that variance `explained` by any features."""
    expected, rest = None, jnp.ones(())
    if (coders := tastes.coders) is not None:
        explained = numpyro.sample("explained", dist.Beta(2, 2))
        standard = dist.Normal().expand([coders.basis.shape[1], factors]).to_event()
        expected = jnp.sqrt(explained) * evaluated(coders, numpyro.sample("coder_weight", standard))
        rest = jnp.sqrt(1 - explained * (1 - coders.missed))[:, None]
    loading = sample_normal("loading", tastes.loadings, rest, expected)
    level = numpyro.deterministic("loading_level", loading.mean(axis=0))
    return numpyro.deterministic("loading", loading - level)


def _over(features: np.ndarray, information: np.ndarray) -> Process:
    kernel = Kernel.of(features, CODER_INDUCING, 1.0)
    basis = kernel.basis(features)
    kernel, information = kernel.rotated(basis.T * (information / (1 + information)) @ basis)
    basis = kernel.basis(features)
    return Process(kernel, basis, missed(basis), information)
