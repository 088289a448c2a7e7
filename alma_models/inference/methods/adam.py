"""`adam`: training in minibatches, for as long as that improves the labels of held-out items."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.distributions import Normal, biject_to, constraints
from numpyro.infer.util import log_density
from numpyro.optim import Adam

from alma_models.errors import AlmaError, require_whole
from alma_models.inference.binding import BoundModel, PlacedModel
from alma_models.inference.compiling import compiled
from alma_models.inference.evaluation import class_probabilities
from alma_models.inference.layout import Block
from alma_models.inference.methods.map import why_no_mode
from alma_models.inference.methods.stopping import lost_classes, require_finite, split, when_to_stop
from alma_models.inference.posterior import Posterior
from alma_models.inference.problem import Problem, Values, is_latent
from alma_models.inference.structure import unwrapped
from alma_models.inference.threads import progress_bar
from alma_models.inference.types import Outcome, Settings
from alma_models.likelihoods.classifier import LOSS
from alma_models.likelihoods.dropout import training

BATCH_SIZE = 100  # items, by default
ROUND = 25  # steps; a round is the fewest whole epochs that hold as many
ROUNDS = 800  # at most, by default
MEMORY = 100  # steps, of the moving average of the weights
_UNIT = 3.0  # of a step in log odds, or in a log, where a normal site has its prior's deviation
_JITTER = 0.05  # parts the hidden units


def why_not_trainable(bound: BoundModel) -> str | None:
    """The reason that stopping early has no place in fitting this model, if any."""
    model = bound.model
    own = not model.built_in and bound.data.features is not None
    if not (model.method == "adam" or own or LOSS in bound.structure.scores):
        return "it has no network to train"
    return why_no_mode(bound)


def run(
    placed: PlacedModel,
    settings: Settings,
    *,
    batch_size: int | None = None,
    learning_rate: float = 0.01,
    held_out: float = 0.2,
    max_epochs: int | None = None,
) -> Outcome:
    """One set of weights and no uncertainty.

    A first run leaves the share `held_out` of the items out, and finds the number of epochs after
    which their labels are likeliest. A second trains on all the items for that long. With nothing
    held out, there is one run of `max_epochs`. `batch_size` was used to lay the data out.
    """
    _require_options(learning_rate, held_out, max_epochs)
    if placed.start is not None:  # the caller then keeps the first fit
        raise AlmaError("Points that were stopped early cannot be ranked by their density.")
    batches = placed.problem.blocks_per_shard
    stride = -(-ROUND // batches)
    limit = max_epochs or ROUNDS * stride
    checks: dict[str, Any] = {"epochs": limit, "batches": batches}
    problems: list[str] = []

    with placed.running(), progress_bar(settings.progress, "adam") as bar:

        def rounds(problem: Problem, epochs: int) -> Iterator[tuple[int, Values]]:
            """After each round, the epochs so far and the average of the recent weights."""
            rng = np.random.default_rng(settings.seed)
            seed = np.uint32(rng.integers(2**32))
            state = _start(problem, seed)
            for done in range(0, epochs, stride):
                passes = min(stride, epochs - done)
                order = np.concatenate([rng.permutation(batches) for _ in range(passes)])
                for part in np.split(order.astype("i4"), range(ROUND, len(order), ROUND)):
                    padded = np.resize(part, ROUND)
                    state = _steps(problem, state, float(learning_rate), seed, padded, len(part))
                    bar.update(len(part))
                yield done + passes, jax.block_until_ready(state[1])

        if held_out:
            rest, apart, size = split(placed, held_out, settings.seed)
            scores = ((n, float(_evaluate(apart, w)[1]) / size) for n, w in rounds(rest, limit))
            found, problems = when_to_stop(scores, size)
            checks |= found
        for _, average in rounds(placed.problem, checks["epochs"]):
            free = average
        values, height = jax.device_get(_evaluate(placed.problem, free))

    require_finite(height)
    posterior = Posterior({name: value[None, None] for name, value in values.items()})
    probabilities = class_probabilities(placed, posterior.values)
    if held_out and placed.bound.has_classes and LOSS not in placed.bound.structure.scores:
        problems += lost_classes(placed, probabilities[0])
    return Outcome(posterior, probabilities, checks, problems)


def _require_options(learning_rate: Any, held_out: Any, max_epochs: Any) -> None:
    if not (isinstance(learning_rate, Real) and 0 < float(learning_rate) < np.inf):
        raise AlmaError(f"learning_rate must be positive, not {learning_rate!r}.")
    if not (isinstance(held_out, Real) and 0 <= float(held_out) < 1):
        raise AlmaError(f"held_out is a share of the items, from 0 to below 1, not {held_out!r}.")
    if max_epochs is not None:
        require_whole("max_epochs", max_epochs, 1)
    elif not held_out:
        raise AlmaError("With nothing held out, nothing says when to stop. Set max_epochs.")


def _constrained(prior: Any, free: jax.Array) -> tuple[jax.Array, Any]:
    """A site's value, and the log of the Jacobian, which keeps probabilities away from 0.

    A normal site moves in units of its prior's deviation, so one rate suits a layer and a coder.
    """
    base = unwrapped(prior)
    if type(base) is Normal:
        return base.loc + base.scale * free, 0.0
    if base.support is constraints.simplex:
        logs = jax.nn.log_softmax(_UNIT * free)
        return jnp.exp(logs), logs.sum()
    transform = biject_to(prior.support)
    value = transform(_UNIT * free)
    return value, jnp.sum(transform.log_abs_det_jacobian(_UNIT * free, value))


def _centre(prior: Any, key: jax.Array) -> jax.Array:
    """The free value at a prior's mean. That mean says which class is which."""
    base, shape = unwrapped(prior), prior.shape()
    if type(base) is Normal:
        return _JITTER * (base.loc == 0) * jax.random.normal(key, shape)
    if base.support is constraints.simplex:
        return jnp.broadcast_to(jnp.log(base.mean) / _UNIT, shape)
    transform = biject_to(prior.support)
    try:
        free = transform.inv(jnp.broadcast_to(base.mean, shape)) / _UNIT
    except NotImplementedError:
        return jnp.zeros(transform.inverse_shape(shape))
    return jnp.where(jnp.isfinite(free), free, 0)


def _log_density(problem: Problem, free: Values) -> tuple[jax.Array, Values]:
    values, stretches = {}, []

    def constrain(site: dict[str, Any]) -> jax.Array | None:
        if not is_latent(site):
            return None
        values[site["name"]], stretch = _constrained(site["fn"], free[site["name"]])
        stretches.append(stretch)
        return values[site["name"]]

    density = log_density(handlers.substitute(problem.model, substitute_fn=constrain), (), {}, {})
    return density[0] + sum(stretches), values


@compiled()
def _start(problem: Problem, seed: jax.Array) -> Any:
    free: dict[str, jax.Array] = {}

    def begin(site: dict[str, Any]) -> jax.Array | None:
        if not is_latent(site):
            return None
        key = jax.random.fold_in(jax.random.key(~seed), len(free))
        free[site["name"]] = _centre(site["fn"], key).astype(float)
        return _constrained(site["fn"], free[site["name"]])[0]

    handlers.substitute(problem.program, substitute_fn=begin)(*problem.first_block, problem.priors)
    return jax.tree.map(lambda array: array.astype(array.dtype), (Adam(0.0).init(free), free))


@compiled()
def _steps(
    problem: Problem, state: Any, rate: float, seed: jax.Array, order: jax.Array, used: int
) -> Any:
    optimiser = Adam(rate, b2=0.99)

    def step(index: jax.Array, state: Any) -> Any:
        (moments, average), batch = state, problem.minibatch(order[index])
        taken = moments[0]
        with training(jax.random.fold_in(jax.random.key(seed), taken)):
            slope = jax.grad(lambda x: -_log_density(batch, x)[0])(optimiser.get_params(moments))
        moments = optimiser.update(slope, moments)
        share = jnp.maximum(1 / MEMORY, 10 / (taken + 10))
        latest = optimiser.get_params(moments)
        return moments, jax.tree.map(lambda old, new: old + share * (new - old), average, latest)

    return jax.lax.fori_loop(0, used, step, state)


@compiled()
def _evaluate(problem: Problem, free: Values) -> tuple[Values, jax.Array]:
    """The sites' values, and the log likelihood at them, or its own score for stopping."""

    def score(problem: Problem, block: Block, _: jax.Array, values: Values) -> jax.Array:
        likelihood = problem.likelihood(values, block)
        return getattr(likelihood, "held_out_score", likelihood.log_prob)(block.labels).sum()

    values = _log_density(problem.minibatch(0), free)[1]
    return values, problem.total(score, values)
