"""Coders who come in as many kinds as the data show."""

import numpyro
from jax import Array

from alma_models.errors import require_whole
from alma_models.likelihoods.design import Design
from alma_models.likelihoods.mixtures import TruncatedProcess
from alma_models.models.classes.community import (
    EVENT_DIMS,
    Priors,
    community_priors,
    label_by_community,
)
from alma_models.models.declaration import model


@model(
    priors=community_priors,
    event_dims=EVENT_DIMS,
    conjugate=True,
    exchangeable=True,
    unordered="community",
)
def nonparametric_community(
    design: Design, labels: Array | None = None, *, priors: Priors, groups: int = 8
) -> None:
    """Communities of coders, whose number is learnt.

    It is `community` with the shares of a Dirichlet process, cut off at `groups`. Those that the
    data do not need stay empty, and the fit says so if none does. Choose it to learn how many
    kinds of coder there are.

    References
    ----------
    Moreno, Artés-Rodríguez, Teh & Perez-Cruz (2015). Bayesian nonparametric crowdsourcing. JMLR 16.
    """
    require_whole("groups", groups, 2)
    share = numpyro.sample("share", TruncatedProcess(priors.concentration, groups))
    label_by_community(design, labels, priors, share)
