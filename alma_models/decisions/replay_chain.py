"""One Markov chain that follows a posterior as labels arrive."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np
from numpyro.infer.hmc import HMCState

from alma_models.inference import collapsed, gibbs, nuts
from alma_models.inference.chains import Chains
from alma_models.inference.layout import Kept
from alma_models.inference.methods import offered
from alma_models.inference.posterior import Arrays
from alma_models.inference.progress import progress_bar
from alma_models.inference.task import Subject, Task
from alma_models.inference.unconstrained import FreeSpace

WARMUP = 50  # steps after each purchase
FIRST_WARMUPS = 3
DRAWS = 150
SWEEPS = 3  # of gibbs for each draw; with a label or two per item, it moves slowly


class Follower:
    """The labels that are not yet bought are masked, so every round runs one compiled program.

    Each round starts where the last one ended. `diverged` counts draws, of `drawn`.
    """

    def __init__(self, subject: Subject) -> None:
        self.subject, self.sampler = subject, _sampler(subject)
        self.state: Any = None
        self.diverged = self.drawn = 0

    def restart(self) -> None:
        self.state = None

    def given(self, bought: np.ndarray, seed: tuple[int, ...]) -> tuple[Task, Arrays]:
        """The task, and (draw, ...) draws of the latent sites."""
        task = self.subject.task(kept=Kept(labels=bought.astype(np.float32)))
        if self.subject.has_classes:  # the usual start is the vote of all the labels
            task = replace(task, start=self.subject.data.votes(bought))
        chain = Chains(task, self.sampler, [seed], progress_bar(False, ""))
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
        return task, draws


def _sampler(subject: Subject) -> Any:
    sites = subject.structure.latent
    if "gibbs" not in offered(subject):
        return nuts._Nuts(FreeSpace(sites), WARMUP, 8, 0.9)
    if all(site.plain_dirichlet for site in sites):
        return gibbs._Gibbs(sites)
    return collapsed.Collapsed(sites, WARMUP, collapsed.TARGETS[0])


def _is_nuts(state: Any) -> bool:
    return isinstance(state, HMCState)


def _retuned(fresh: Any, old: Any) -> Any:
    """The old position. The step size adapts again, since the posterior has narrowed."""
    return fresh._replace(z=old.z) if _is_nuts(fresh) else old
