"""Communities of coders, each with its own taste."""

import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array

from alma_models.data.choices import Choices
from alma_models.errors import require_whole
from alma_models.likelihoods.choices import ChoiceDesign, Clustered
from alma_models.models.declaration import model
from alma_models.models.preferences import process
from alma_models.models.preferences.habits import require_coders, sample_habits
from alma_models.models.preferences.process import INDUCING, Priors, evaluated, sample_consensus
from alma_models.models.preferences.utilities import sample_spread
from alma_models.models.preferences.whitening import Geometry, sample_normal


def cluster_priors(
    data: Choices,
    *,
    groups: int = 3,
    inducing: int = INDUCING,
    length_scale: float | list[float] = 1.0,
    spread: float | None = None,
    own_spread: float | None = None,
    reliability: bool = False,
    position_bias: bool = False,
) -> Priors:
    """groups : the number of communities. Their shares have a flat Dirichlet prior, and the
        standard deviation of their offsets is learnt, from Gamma(2, 2).
    inducing, length_scale, spread, own_spread, reliability, position_bias : as for `gppl`.
    """
    require_coders(data, "clustered_gppl")
    require_whole("groups", groups, 2)
    priors = process.process_priors(
        data,
        inducing=inducing,
        length_scale=length_scale,
        spread=spread,
        own_spread=own_spread,
        reliability=reliability,
        position_bias=position_bias,
    )
    information = np.outer(priors.process.information, np.ones(groups) / groups)
    return priors._replace(tastes=Geometry.independent(information))


@model(
    priors=cluster_priors,
    event_dims=process.DIMS
    | {
        "share": ["community"],
        "offset": ["item", "community"],
        "membership": ["coder", "community"],
    }
    | {name: ["basis", "community"] for name in ("taste", "taste_whitened")},
    exchangeable=False,
    unordered="community",
    kind="comparisons",
    features=True,
    method="svi",
)
def clustered_gppl(design: ChoiceDesign, labels: Array | None = None, *, priors: Priors) -> None:
    """Each coder belongs to a community, whose utilities are offset from the consensus.

    Each offset is another Gaussian process over the features. They average 0 over the shares, so
    the consensus is the average coder's. A coder's community is summed out. Choose it when coders
    fall into camps.

    References
    ----------
    Paun & Simpson (2021). Aggregating and learning from multiple annotators. EACL tutorial.
    """
    share = numpyro.sample("share", dist.Dirichlet(np.ones(priors.tastes.information.shape[1])))
    taste = sample_normal("taste", priors.tastes, sample_spread("taste_spread", None, 1.0))
    taste -= taste.mean(axis=1, keepdims=True)
    # The shares move the consensus, and no community's utilities: `svi` could not follow that.
    lean = (taste * share).sum(axis=1)
    utility = sample_consensus(priors, lean)
    taste = numpyro.deterministic("taste", taste - lean[:, None])
    offset = numpyro.deterministic("offset", evaluated(priors.process, taste))
    likelihood = Clustered(design, utility + offset.T, sample_habits(priors.habits), share)
    chosen = numpyro.sample("label", likelihood, obs=labels)
    numpyro.deterministic("membership", likelihood.membership(chosen))
