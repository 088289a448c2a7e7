"""The same coders labelling the same items again, as a model says they would."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from numpyro import handlers

from alma_models.data import Annotations, Codes
from alma_models.data.expansion import rows_of
from alma_models.inference.binding import BoundModel
from alma_models.inference.compiling import compiled
from alma_models.inference.devices import host_device, place
from alma_models.inference.layout import Block
from alma_models.inference.posterior import Posterior
from alma_models.inference.problem import LABEL, Program, Values
from alma_models.likelihoods import Design, LatentClass

BUDGET = 250_000  # random numbers for one replicate; 400 such replicates take a few seconds


class Part(NamedTuple):
    """The items to replicate, one for each copy of a counted pattern, and where their items and
    labels are in the whole. Without those positions, it is the whole."""

    data: Any
    size: int
    out_of: int
    items: np.ndarray | None = None
    labels: np.ndarray | None = None


def choose_part(bound: BoundModel, most: int | None, rng: np.random.Generator) -> Part:
    """All the items, or `most` of them at random: by default, as many as are quick."""
    if not bound.structure.independent_items:
        return Part(bound.data, len(bound.data.items), len(bound.data.items))
    data, codes = bound.data, bound.data.codes
    total, sizes = int(codes.counts.sum()), data.labels_per_item()
    cost = len(data.classes) * (len(data) / total + bound.structure.states)
    most = most or max(int(BUDGET / cost), 1)
    copies = np.arange(total) if total <= most else np.sort(rng.choice(total, most, replace=False))
    items = np.searchsorted(codes.counts.cumsum(), copies, side="right")
    labels = rows_of(items, sizes)
    item = np.repeat(np.arange(len(items), dtype=np.int32), sizes[items])
    chosen = Codes(item, codes.coder[labels], codes.label[labels], *(a[items] for a in codes[3:]))
    chosen = chosen._replace(counts=np.ones(len(items), np.int64))
    names = {"coders": data.coders, "classes": data.classes, "groups": data.groups}
    part = Annotations(items=data.items[items], codes=chosen, anonymous=data.anonymous, **names)
    return Part(part, len(items), total, items, labels)


def replicate(
    bound: BoundModel, posterior: Posterior | None, part: Part, times: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Labels for the part, each time from another draw of the posterior, or else of the prior.

    Whatever belongs to one item is drawn afresh, as its class is. An item's fitted difficulty
    would only echo its votes, and hide a wrong distribution of difficulties.
    """
    structure = bound.structure
    shared = {site.name for site in structure.latent} - set(bound.local)
    draws = {} if posterior is None else posterior.flat(times)
    designs = bound.whole, None if part.items is None else Design.of(part.data)
    fixed = place((*designs, part.items, part.labels, bound.priors), (host_device(),))
    for turn, seed in enumerate(rng.integers(2**32, size=times, dtype=np.uint32)):
        given = {name: v[turn % len(v)] for name, v in draws.items() if name in shared}
        yield np.asarray(_labels(bound.program, *fixed, given, seed))


@compiled("program")
def _labels(
    program: Program,
    whole: Block,
    part: Design | None,
    items: jax.Array,
    labels: jax.Array,
    priors: Any,
    given: Values,
    seed: jax.Array,
) -> jax.Array:
    # The model runs on the design that it was given, in case it knows its items by position.
    parameters_key, labels_key = jax.random.split(jax.random.key(seed))
    seeded = handlers.seed(handlers.substitute(program, dict(given)), parameters_key)
    likelihood = handlers.trace(seeded).get_trace(*whole, priors)[LABEL]["fn"]
    if part is None:
        return likelihood.sample(labels_key)
    weights, context = likelihood.log_weights, likelihood.context
    if weights.ndim == 3 and len(weights) > 1:
        weights = weights[items]
    context = None if context is None else context[labels]
    return LatentClass(part, weights, likelihood.log_emissions, context).sample(labels_key)
