"""Community profiles and memberships, for any model whose coders' matrices come from a mixture."""

from typing import Any

import numpy as np
import pandas as pd

from alma_models.inference.binding import PlacedModel
from alma_models.inference.dirichlet import FLOOR
from alma_models.inference.evaluation import at_each_draw
from alma_models.inference.layout import Block
from alma_models.inference.posterior import Posterior
from alma_models.inference.problem import Problem, Values
from alma_models.inference.structure import unwrapped
from alma_models.likelihoods.mixtures import DirichletMixture
from alma_models.scoring.coders import accuracy_by_class, summary

_BUDGET = 10_000_000  # draws x coders x communities


def community_tables(
    placed: PlacedModel, posterior: Posterior, prevalence: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame] | tuple[None, None]:
    """See `Fit.communities` and `Fit.membership`."""
    data = placed.bound.data
    site = next(
        (s for s in placed.bound.structure.latent if s.family is DirichletMixture and s.parents),
        None,
    )
    if site is None:
        return None, None
    draws = posterior.flat(max(100, _BUDGET // (len(data.coders) * site.components)))
    share, by_class, membership = (
        np.moveaxis(part, 0, -1) for part in at_each_draw(placed, _described, draws)
    )
    membership = membership.mean(axis=-1, dtype=float)
    accuracy = np.einsum("c,gcs->gs", prevalence["prevalence"], by_class)
    columns = summary(share, "share{}") | {"coders": membership.sum(axis=0)}
    columns |= summary(accuracy, "accuracy{}") | accuracy_by_class(data, by_class)
    names = pd.Index(np.arange(site.components), name="community")
    return pd.DataFrame(columns, names), pd.DataFrame(membership, data.coders, names)


def _described(problem: Problem, block: Block, values: Values) -> Any:
    priors = {
        k: unwrapped(s["fn"]) for k, s in problem.trace(values).items() if k in values and "fn" in s
    }
    name, prior = next(entry for entry in priors.items() if isinstance(entry[1], DirichletMixture))
    by_class = prior.concentration.diagonal(axis1=1, axis2=2) / prior.concentration.sum(axis=-1)
    return prior.share, by_class, prior.membership(values[name], 2 * FLOOR)
