"""Driving Markov chains in short compiled runs, between which progress and Ctrl-C are seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from tqdm import tqdm

from alma_models.inference._jax import GENERATOR
from alma_models.inference.binding import PlacedModel
from alma_models.inference.compiling import compiled
from alma_models.inference.evaluation import CALL_WORK
from alma_models.inference.problem import Problem
from alma_models.inference.threads import checkpoint, in_threads
from alma_models.inference.types import Record, Sampler

PINNED_STEPS = 30
_BUFFER_VALUES = 4_000_000


@dataclass
class Chains:
    """Chains that advance together: one alone on a CPU core, or all vectorised on a GPU."""

    placed: PlacedModel
    sampler: Sampler
    seeds: Sequence[tuple[int, ...]]
    bar: tqdm
    state: Any = None

    def warm_up(self, steps: int) -> None:
        rngs = [np.random.default_rng(seed) for seed in self.seeds]
        pinned = [self.placed.pinned(rng) for rng in rngs]
        known = [problem.known for problem in pinned]
        with self.placed.running():
            seeds = np.array([rng.integers(2**32) for rng in rngs], np.uint32)
            self.state = _start(self.sampler, self.placed.problem, seeds)
        first = min(PINNED_STEPS, steps // 2)
        self._run(known, first, 1)
        self._run([self.placed.problem.known] * len(known), steps - first, 1)

    def sample(self, draws: int, thin: int) -> Record:
        """Draws as (chain, draw, ...)."""
        known = [self.placed.problem.known] * len(self.seeds)
        return jax.tree.map(_join_draws, *self._run(known, draws, thin, keep=True))

    def _run(self, known: list[Any], draws: int, thin: int, keep: bool = False) -> list[Record]:
        placed, chains = self.placed, len(self.seeds)
        room = int(np.clip(_BUFFER_VALUES // placed.bound.structure.size, 1, 250))
        step_work = placed.work * self.sampler.gradients_per_step * thin
        at_once = int(np.clip(CALL_WORK // step_work, 1, room))
        parts = []
        with placed.running():
            for done in range(0, draws, at_once):
                checkpoint()
                wanted = min(at_once, draws - done)
                self.state, records = jax.block_until_ready(
                    _advance(self.sampler, room, placed.problem, known, self.state, wanted, thin)
                )
                if keep:
                    parts.append(
                        jax.tree.map(lambda a, n=wanted: np.array(a)[:, :n].copy(), records)
                    )
                self.bar.update(wanted * thin * chains)
        return parts


def grouped(placed: PlacedModel, chains: Sequence[int]) -> list[list[int]]:
    """Which chains advance together."""
    on_one_gpu = len(placed.devices) == 1 and placed.devices[0].platform != "cpu"
    return [list(chains)] if on_one_gpu else [[chain] for chain in chains]


def for_each(groups: Sequence[Chains], action: Callable[[Chains], Record]) -> Record:
    """Run the groups side by side, and stack their chains.

    Shards already occupy every device, and must all meet their collective sums in one order.
    """
    records = in_threads(action, groups, parallel=len(groups[0].placed.devices) == 1)
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *records)


def _join_draws(*arrays: np.ndarray) -> np.ndarray:
    return np.concatenate(arrays, axis=1)


def _over_chains(function: Callable[..., Any], *args: Any) -> Any:
    """`vmap`, except for one chain: there it would make every branch run both ways."""
    if len(jax.tree.leaves(args)[0]) > 1:
        return jax.vmap(function)(*args)
    result = function(*jax.tree.map(lambda array: array[0], args))
    return jax.tree.map(lambda array: array[None], result)


@compiled()
def _start(sampler: Sampler, problem: Problem, seeds: jax.Array) -> Any:
    generator = GENERATOR if problem.mesh is None else None  # which XLA cannot partition
    state = _over_chains(
        lambda seed: sampler.start(problem, jax.random.key(seed, impl=generator)), seeds
    )
    return jax.tree.map(_strongly_typed, state)


def _strongly_typed(array: jax.Array) -> jax.Array:
    """A state whose types changed after its first step would be compiled twice."""
    return array.astype(array.dtype) if getattr(array, "weak_type", False) else array


@compiled("room")
def _advance(
    sampler: Sampler, room: int, problem: Problem, known: Any, state: Any, draws: int, thin: int
) -> tuple[Any, Record]:
    def advance(known: jax.Array, state: Any) -> tuple[Any, Record]:
        own = problem.given(known)
        state, step = sampler.resume(own, state)

        def keep(buffer: jax.Array, value: jax.Array, row: jax.Array) -> jax.Array:
            # A flag, such as a divergence, must outlive thinning.
            return buffer.at[row].set(value | buffer[row] if value.dtype == bool else value)

        def iterate(index: jax.Array, carry: tuple[Any, Record]) -> tuple[Any, Record]:
            state = step(carry[0])
            record = sampler.record(own, state)
            return state, jax.tree.map(lambda b, v: keep(b, v, index // thin), carry[1], record)

        shapes = jax.eval_shape(sampler.record, own, state)
        empty = jax.tree.map(lambda like: jnp.zeros((room, *like.shape), like.dtype), shapes)
        return jax.lax.fori_loop(0, draws * thin, iterate, (state, empty))

    state, records = _over_chains(advance, jax.tree.map(lambda *k: jnp.stack(k), *known), state)
    return jax.tree.map(_strongly_typed, state), records
