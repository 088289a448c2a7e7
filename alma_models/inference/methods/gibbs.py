"""Gibbs sampling: draw whatever was summed out, count, and draw the Dirichlet sites."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from alma_models.inference.binding import BoundModel, PlacedModel
from alma_models.inference.conjugacy import constant_priors, counts, prior_counts, why_not_conjugate
from alma_models.inference.dirichlet import FLOOR, redraw
from alma_models.inference.methods import nuts
from alma_models.inference.methods.collapsed import TARGETS, Collapsed
from alma_models.inference.posterior import DRAWS, Posterior, draws_given_counts
from alma_models.inference.problem import Problem
from alma_models.inference.retries import raise_target_accept, sample_until_mixed
from alma_models.inference.structure import Site
from alma_models.inference.types import CHAINS, Arrangement, Method, Outcome, Record, Settings

WARMUP = 100
FLOAT32_LABELS = 20_000  # where sites are integrated out, which takes differences of large numbers
MOST_SAVED_VALUES = 10_000_000  # 40 MB

State = tuple[jax.Array, dict[str, jax.Array], dict[str, jax.Array]]  # a key, sites and counts


def run(placed: PlacedModel, settings: Settings, *, thin: int | None = None) -> Outcome:
    """Exact draws, for conjugate models."""
    sites = placed.bound.structure.latent
    if all(site.plain_dirichlet for site in sites):
        warmup = WARMUP if settings.warmup is None else settings.warmup
        values = (settings.chains or CHAINS) * DRAWS * placed.bound.structure.size
        as_drawn = settings.draws is not None or placed.bound.model.unordered is not None
        compact = values > MOST_SAVED_VALUES and not as_drawn
        counts_as = _counts_type(placed) if compact else None
        outcome = sample_until_mixed(placed, Gibbs(sites, warmup, counts_as), settings, thin)
        return _from_counts(placed, outcome, settings.seed) if compact else outcome
    warmup = nuts.WARMUP if settings.warmup is None else settings.warmup
    sampler = partial(Collapsed, sites, warmup)
    return raise_target_accept(placed, sampler, TARGETS, settings, thin)


def _counts_type(placed: PlacedModel) -> np.dtype:
    """No count exceeds the labels and the items together, in any model of the zoo."""
    data = placed.bound.data
    small = placed.bound.model.built_in and len(data) + len(data.items) < 2**16
    return np.dtype(np.uint16 if small else np.uint32)


def _from_counts(placed: PlacedModel, outcome: Outcome, seed: int) -> Outcome:
    """Draw each sweep's sites again, in a way that can be repeated. A file then needs only the
    counts, which take a fifteenth of the room."""
    with placed.running():
        priors = jax.device_get(constant_priors(placed.bound.structure.latent, placed.problem))
    drawn = outcome.posterior.stats
    values = draws_given_counts(seed, priors, drawn)
    posterior = Posterior(values, seed=seed, counts=drawn, prior_counts=priors)
    return outcome._replace(posterior=posterior)


@jax.tree_util.register_static
@dataclass(frozen=True)
class Gibbs:
    sites: tuple[Site, ...]
    warmup: int = field(compare=False)  # no sweep reads it, so another one compiles nothing
    counts_as: np.dtype | None = None  # the type in which to record them, if at all
    name: ClassVar[str] = "gibbs"
    thin: ClassVar[int] = 2  # neighbouring sweeps are alike, and a check costs as much as a sweep
    gradients_per_step: ClassVar[int] = 1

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


def _arrangement(bound: BoundModel) -> Arrangement:
    precise = bool(bound.structure.pooled_plates) and len(bound.data) > FLOAT32_LABELS
    # Drawing the classes of a pattern costs several times what it does for one item.
    return Arrangement(precise, merge_below=0.1)


METHOD = Method(
    "gibbs",
    run,
    gives="exact",
    why_not=why_not_conjugate,
    # With a hidden choice behind every label, it mixes slowly.
    suits=lambda bound: not bound.structure.flow.sums,
    affordable=1_000_000,
    arrangement=_arrangement,
    draws_held=lambda bound, settings: settings.draws or DRAWS,
)
