"""Gibbs sampling: draw whatever was summed out, count, and draw the Dirichlet sites."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from alma_models.inference import nuts
from alma_models.inference.chains import Record
from alma_models.inference.collapsed import TARGETS, Collapsed
from alma_models.inference.conjugacy import constant_priors, counts, prior_counts
from alma_models.inference.dirichlet import FLOOR, redraw
from alma_models.inference.posterior import DRAWS, Outcome, Posterior, draws_given_counts
from alma_models.inference.problem import Problem
from alma_models.inference.sampling import CHAINS, Request, sample, sample_smoothly
from alma_models.inference.structure import Site
from alma_models.inference.task import Task

WARMUP = 100
THIN = 2  # neighbouring sweeps are alike, and checking a draw costs as much as making it
MOST_SAVED_VALUES = 10_000_000  # 40 MB

State = tuple[jax.Array, dict[str, jax.Array], dict[str, jax.Array]]  # a key, sites and counts


def run(task: Task, request: Request, *, thin: int | None = None) -> Outcome:
    """Exact draws, for conjugate models."""
    sites = task.subject.structure.latent
    if all(site.plain_dirichlet for site in sites):
        warmup = WARMUP if request.warmup is None else request.warmup
        values = (request.chains or CHAINS) * DRAWS * task.subject.structure.size
        as_drawn = request.draws is not None or task.subject.model.unordered is not None
        compact = values > MOST_SAVED_VALUES and not as_drawn
        counts_as = _counts_type(task) if compact else None
        outcome = sample(task, _Gibbs(sites, counts_as), request, "gibbs", warmup, thin, THIN)
        return _from_counts(task, outcome, request.seed) if compact else outcome
    warmup = nuts.WARMUP if request.warmup is None else request.warmup
    sampler = partial(Collapsed, sites, warmup)
    return sample_smoothly(task, sampler, TARGETS, request, "gibbs", warmup, thin)


def _counts_type(task: Task) -> np.dtype:
    """No count exceeds the labels and the items together, in any model of the zoo."""
    data = task.subject.data
    small = task.subject.model.built_in and len(data) + len(data.items) < 2**16
    return np.dtype(np.uint16 if small else np.uint32)


def _from_counts(task: Task, outcome: Outcome, seed: int) -> Outcome:
    """Draw each sweep's sites again, in a way that can be repeated. A file then needs only the
    counts, which take a fifteenth of the room."""
    with task.running():
        priors = jax.device_get(constant_priors(task.subject.structure.latent, task.problem))
    drawn = outcome.posterior.stats
    values = draws_given_counts(seed, priors, drawn)
    posterior = Posterior(values, seed=seed, counts=drawn, prior_counts=priors)
    return outcome._replace(posterior=posterior)


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Gibbs:
    sites: tuple[Site, ...]
    counts_as: np.dtype | None = None  # the type in which to record them, if at all
    gradients_per_step = 1

    def start(self, problem: Problem, key: jax.Array) -> State:
        prior = prior_counts(problem, self.sites)
        means = jax.tree.map(lambda rows: rows / rows.sum(-1, keepdims=True), prior)
        return key, means, self._kept(prior)

    def resume(self, problem: Problem, state: State) -> tuple[State, Callable[[State], State]]:
        prior = prior_counts(problem, self.sites)

        def sweep(state: State) -> State:
            key, counts_key, *keys = jax.random.split(state[0], 2 + len(prior))
            drawn = jax.tree.map(jnp.round, counts(problem, state[1], counts_key)[1])
            values = {
                name: redraw(own, prior[name] + drawn[name], state[1][name]).clip(FLOOR)
                for name, own in zip(prior, keys, strict=True)
            }
            return key, values, self._kept(drawn)

        return state, sweep

    def record(self, problem: Problem, state: State) -> Record:
        return state[1], state[2]

    def _kept(self, drawn: dict[str, jax.Array]) -> dict[str, jax.Array]:
        if self.counts_as is None:
            return {}
        return {name: table.astype(self.counts_as) for name, table in drawn.items()}
