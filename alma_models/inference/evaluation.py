"""Running the model at posterior draws, a few at a time, so that draws x items is never held."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from alma_models.inference.binding import BoundModel, PlacedModel
from alma_models.inference.compiling import compiled
from alma_models.inference.layout import Block
from alma_models.inference.posterior import Arrays, Posterior
from alma_models.inference.problem import Problem, Values
from alma_models.inference.threads import checkpoint, in_threads

CALL_WORK = 100_000_000  # keeps a compiled call, which cannot be interrupted, under a second

PerBlock = Callable[[Problem, Block, Any], jax.Array]


def class_probabilities(placed: PlacedModel, draws: Arrays) -> np.ndarray:
    """Chains x items x classes, from (chain, draw, ...) draws. Empty where there are no classes."""

    def of_chain(chain: int) -> np.ndarray:
        return mean_by_item(placed, _class_probabilities, {k: v[chain] for k, v in draws.items()})

    chains = range(len(next(iter(draws.values()))))
    if not placed.bound.has_classes:
        return np.empty((len(chains), 0, 0))
    return np.stack(in_threads(of_chain, chains, parallel=len(placed.devices) == 1))


def mean_by_item(placed: PlacedModel, function: PerBlock, draws: Any) -> np.ndarray:
    """The mean over (draw, ...) draws of something that `function` gives for each item."""
    total: Any = 0.0
    with placed.running():
        for rows, used in _chunks(placed, draws):
            checkpoint()
            part = _sum_over_draws(function, placed.problem, _rows(draws, rows), used)
            total += np.asarray(part, dtype=float)
    return placed.layout.to_items(total) / len(jax.tree.leaves(draws)[0])


def at_each_draw(placed: PlacedModel, function: PerBlock, draws: Any, block: int = 0) -> Any:
    """What `function` gives for one block, stacked over (draw, ...) draws."""
    problem = placed.problem if len(placed.devices) == 1 else _local(placed)

    def evaluate(chunk: tuple[np.ndarray, int]) -> Any:
        checkpoint()
        with placed.running():
            part = _map_over_draws(function, problem, block, _rows(draws, chunk[0]))
        return jax.tree.map(lambda array: np.asarray(array)[: chunk[1]], part)

    parts = in_threads(evaluate, _chunks(placed, draws))
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)


def with_derived(posterior: Posterior, bound: BoundModel, most: int | None = None) -> Posterior:
    """As plain draws, with the deterministic sites that a compact posterior does not keep."""
    draws = posterior.flat(most)
    draws |= at_each_draw(bound.place(), derived_values, draws)
    shape = posterior.shape if most is None else (1, -1)
    values = {name: v.reshape(*shape, *v.shape[1:]) for name, v in draws.items()}
    return Posterior(values, posterior.dims, posterior.coords, posterior.stats)


def derived_values(problem: Problem, block: Block, values: Values) -> Any:
    """The model's deterministic sites."""
    sites = problem.trace(values, block)
    return {name: site["value"] for name, site in sites.items() if site["type"] == "deterministic"}


def _class_probabilities(problem: Problem, block: Block, values: Values) -> jax.Array:
    return problem.likelihood(values, block).class_probabilities(block.labels)


def _local(placed: PlacedModel) -> Problem:
    """The first shard, in this process."""
    blocks = jax.tree.map(lambda array: array[:1], placed.layout.blocks)
    return Problem(blocks, placed.bound.priors, {}, placed.bound.program)


def _chunks(placed: PlacedModel, draws: Any) -> Iterator[tuple[np.ndarray, int]]:
    """Draws' positions in chunks of one size, so that one program serves, and how many of each
    chunk are not padding."""
    total = len(jax.tree.leaves(draws)[0])
    size = int(np.clip(CALL_WORK // placed.work, 1, min(total, 500)))
    for start in range(0, total, size):
        yield np.arange(start, start + size).clip(max=total - 1), min(size, total - start)


def _rows(draws: Any, rows: np.ndarray) -> Any:
    return jax.tree.map(lambda array: array[rows], draws)


@compiled("function")
def _sum_over_draws(function: PerBlock, problem: Problem, draws: Any, used: int) -> jax.Array:
    def add_up(problem: Problem, block: Block, draws: Any, used: int) -> jax.Array:
        def term(index: int) -> jax.Array:
            return function(problem, block, jax.tree.map(lambda array: array[index], draws))

        zero = jnp.zeros_like(jax.eval_shape(term, 0))
        return jax.lax.fori_loop(0, used, lambda index, so_far: so_far + term(index), zero)

    return problem.each(add_up, _as_floats(draws), used)


@compiled("function")
def _map_over_draws(function: PerBlock, problem: Problem, index: int, draws: Any) -> Any:
    block = jax.tree.map(lambda array: array[0, index], problem.blocks)
    return jax.lax.map(lambda values: function(problem, block, values), _as_floats(draws))


def _as_floats(draws: Any) -> Any:
    return jax.tree.map(lambda array: array.astype(float), draws)
