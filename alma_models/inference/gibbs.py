"""Gibbs sampling: draw whatever was summed out, count, and draw the Dirichlet sites."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp

from alma_models.inference import nuts
from alma_models.inference.chains import Record
from alma_models.inference.collapsed import TARGETS, Collapsed
from alma_models.inference.conjugacy import counts, prior_counts
from alma_models.inference.dirichlet import FLOOR, redraw
from alma_models.inference.posterior import Outcome
from alma_models.inference.problem import Problem
from alma_models.inference.sampling import Request, sample, sample_smoothly
from alma_models.inference.structure import Site
from alma_models.inference.task import Task

WARMUP = 100
THIN = 2  # neighbouring sweeps are alike, and checking a draw costs as much as making it

State = tuple[jax.Array, dict[str, jax.Array]]  # a key, and the sites


def run(task: Task, request: Request, *, thin: int | None = None) -> Outcome:
    """Exact draws, for conjugate models."""
    sites = task.subject.structure.latent
    if all(site.plain_dirichlet for site in sites):
        warmup = WARMUP if request.warmup is None else request.warmup
        return sample(task, _Gibbs(sites), request, "gibbs", warmup, thin, THIN)
    warmup = nuts.WARMUP if request.warmup is None else request.warmup
    sampler = partial(Collapsed, sites, warmup)
    return sample_smoothly(task, sampler, TARGETS, request, "gibbs", warmup, thin)


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Gibbs:
    sites: tuple[Site, ...]
    gradients_per_step = 1

    def start(self, problem: Problem, key: jax.Array) -> State:
        prior = prior_counts(problem, self.sites)
        return key, jax.tree.map(lambda rows: rows / rows.sum(-1, keepdims=True), prior)

    def resume(self, problem: Problem, state: State) -> tuple[State, Callable[[State], State]]:
        prior = prior_counts(problem, self.sites)

        def sweep(state: State) -> State:
            key, counts_key, *keys = jax.random.split(state[0], 2 + len(prior))
            _, drawn = counts(problem, state[1], counts_key)
            return key, {
                name: redraw(own, prior[name] + jnp.round(drawn[name]), state[1][name]).clip(FLOOR)
                for name, own in zip(prior, keys, strict=True)
            }

        return state, sweep

    def record(self, problem: Problem, state: State) -> Record:
        return state[1], {}
