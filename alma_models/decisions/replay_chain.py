"""One Markov chain that follows a posterior as labels arrive."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np
from numpyro.infer.hmc import HMCState

from alma_models.inference.binding import BoundModel, PlacedModel
from alma_models.inference.chains import Chains
from alma_models.inference.layout import Kept
from alma_models.inference.methods import collapsed, gibbs, nuts, offered
from alma_models.inference.posterior import Arrays
from alma_models.inference.threads import progress_bar
from alma_models.inference.unconstrained import Unconstrained

WARMUP = 50  # steps after each purchase
FIRST_WARMUPS = 3
DRAWS = 150
SWEEPS = 3  # of gibbs for each draw; with a label or two per item, it moves slowly


class Follower:
    """The labels that are not yet bought are masked, so every round runs one compiled program.

    Each round starts where the last one ended. `diverged` counts draws, of `drawn`.
    """

    def __init__(self, bound: BoundModel) -> None:
        self.bound, self.sampler = bound, _sampler(bound)
        self.state: Any = None
        self.diverged = self.drawn = 0

    def restart(self) -> None:
        self.state = None

    def given(self, bought: np.ndarray, seed: tuple[int, ...]) -> tuple[PlacedModel, Arrays]:
        """The placed model, and (draw, ...) draws of the latent sites."""
        placed = self.bound.place(kept=Kept(labels=bought.astype(np.float32)))
        if self.bound.has_classes:  # the usual start is the vote of all the labels
            placed = replace(placed, start=self.bound.data.votes(bought))
        chain = Chains(placed, self.sampler, [seed], progress_bar(False, ""))
        if self.state is None:
            chain.warm_up(FIRST_WARMUPS * WARMUP)
            self.state = chain.state
        chain.warm_up(0)
        chain.state = jax.tree.map(_retuned, chain.state, self.state, is_leaf=_is_nuts)
        record = chain.sample(WARMUP + DRAWS, 1 if _is_nuts(chain.state) else SWEEPS)
        draws, stats = jax.tree.map(lambda array: array[0, WARMUP:], record)
        self.state = chain.state
        self.diverged += int(np.sum(stats.get("diverging", 0)))
        self.drawn += DRAWS
        return placed, draws


def _sampler(bound: BoundModel) -> Any:
    sites = bound.structure.latent
    if "gibbs" not in offered(bound):
        return nuts.Nuts(Unconstrained(sites), WARMUP, 8, 0.9)
    if all(site.plain_dirichlet for site in sites):
        return gibbs.Gibbs(sites, WARMUP)
    return collapsed.Collapsed(sites, WARMUP, collapsed.TARGETS[0])


def _is_nuts(state: Any) -> bool:
    return isinstance(state, HMCState)


def _retuned(fresh: Any, old: Any) -> Any:
    """The old position. The step size adapts again, since the posterior has narrowed."""
    return fresh._replace(z=old.z) if _is_nuts(fresh) else old
