"""The recursions of a Markov chain over a design's sequences, in log space.

Each takes `potentials`, the log evidence for each class of each item, and `moves`, the log weight
of each class after each other. A sequence starts as if after class 0. Arrays inside the recursions
are (step, class, track), so that every operation runs along the tracks.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from alma_models.likelihoods.chain_design import ChainDesign
from alma_models.likelihoods.gathering import take
from alma_models.likelihoods.summing import log_sum

Potentials = Float[Array, "item class"]
Moves = Float[Array, "class class"]


def log_increments(
    design: ChainDesign, potentials: Potentials, moves: Moves
) -> Float[Array, " item"]:
    """The forward algorithm. Over a sequence these add up to the log of the sum of its paths."""
    return _to_items(design, _forward(design, potentials, moves, log_sum)[1])


def smoothed(
    design: ChainDesign, potentials: Potentials, moves: Moves
) -> tuple[Potentials, Potentials]:
    """The probability of each class of each item; and the log weight, up to a constant for each
    item, of everything from that item on, given that it has each class."""
    evidence = _to_grid(design, potentials, 0)

    def step(later: jax.Array, entry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        own, opens = entry
        before = log_sum(moves.T[:, :, None] + (own + later)[:, None])
        return jnp.where(opens, 0, before - before.max(axis=0)), later

    entries = evidence, _to_grid(design, design.opens, True)
    later = jax.lax.scan(step, jnp.zeros_like(evidence[0]), entries, reverse=True)[1]
    filtered = _forward(design, potentials, moves, log_sum)[0]
    marginal = jax.nn.softmax(filtered + later, axis=1)
    return _to_items(design, marginal), _to_items(design, evidence + later)


def best_path(design: ChainDesign, potentials: Potentials, moves: Moves) -> Int[Array, " item"]:
    """Viterbi's algorithm."""
    filtered = _forward(design, potentials, moves, lambda terms: terms.max(axis=0))[0]
    return _walk_back(design, filtered, moves)


def sampled_path(
    key: jax.Array, design: ChainDesign, potentials: Potentials, moves: Moves
) -> Int[Array, " item"]:
    """Forward filtering and backward sampling."""
    filtered = _forward(design, potentials, moves, log_sum)[0]
    noise = jax.random.gumbel(key, filtered.shape, filtered.dtype)
    return _walk_back(design, filtered + noise, moves)


def path_terms(
    design: ChainDesign, potentials: Potentials, moves: Moves, path: Int[Array, " item"]
) -> Float[Array, " item"]:
    """What each item adds to the log weight of a path."""
    before = jnp.where(design.opens, 0, jnp.roll(path, 1))
    return jnp.take_along_axis(potentials, path[:, None], axis=1)[:, 0] + moves[before, path]


def _forward(
    design: ChainDesign,
    potentials: Potentials,
    moves: Moves,
    add: Callable[[jax.Array], jax.Array],
) -> tuple[jax.Array, jax.Array]:
    """Each step's normalised message, and its normaliser."""
    evidence = _to_grid(design, potentials, 0)

    def step(message: jax.Array, entry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, Any]:
        own, opens = entry
        joint = own + jnp.where(opens, moves[0, :, None], add(message[:, None] + moves[:, :, None]))
        total = add(joint)
        return joint - total, (joint - total, total)

    entries = evidence, _to_grid(design, design.opens, True)
    # Working a step out again is quicker than keeping its class x class terms for the gradient.
    return jax.lax.scan(jax.checkpoint(step), jnp.zeros_like(evidence[0]), entries)[1]


def _walk_back(design: ChainDesign, scores: jax.Array, moves: Moves) -> jax.Array:
    def step(onward: jax.Array, entry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        own, opens = entry
        chosen = (own + onward).argmax(axis=0)
        return jnp.where(opens, 0, moves[:, chosen]), chosen

    entries = scores, _to_grid(design, design.opens, True)
    return _to_items(
        design, jax.lax.scan(step, jnp.zeros_like(scores[0]), entries, reverse=True)[1]
    )


def _to_grid(design: ChainDesign, per_item: Any, padding: Any) -> jax.Array:
    spare = jnp.full((1, *per_item.shape[1:]), padding, per_item.dtype)
    return jnp.moveaxis(take(jnp.concatenate([per_item, spare]), jnp.asarray(design.grid)), 1, -1)


def _to_items(design: ChainDesign, per_cell: jax.Array) -> jax.Array:
    by_cell = jnp.moveaxis(per_cell, -1, 1)
    return take(by_cell.reshape(-1, *by_cell.shape[2:]), jnp.asarray(design.cell))
