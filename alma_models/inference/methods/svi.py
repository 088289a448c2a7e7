"""NumPyro's stochastic variational inference, in minibatches of items."""

from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro.distributions import ImproperUniform
from numpyro.distributions.constraints import real
from numpyro.infer import SVI, Trace_ELBO, autoguide, init_to_feasible
from numpyro.optim import Adam

from alma_models.errors import AlmaError, require_choice, require_whole
from alma_models.inference._jax import strongly_typed
from alma_models.inference.binding import PlacedModel
from alma_models.inference.compiling import compiled
from alma_models.inference.correction import corrected_draws
from alma_models.inference.evaluation import CALL_WORK, class_probabilities
from alma_models.inference.methods.laplace import constrained
from alma_models.inference.methods.nuts import why_no_posterior
from alma_models.inference.posterior import Posterior, default_draws
from alma_models.inference.problem import LABEL, Problem
from alma_models.inference.threads import progress_bar
from alma_models.inference.types import Arrangement, Method, Outcome, Settings
from alma_models.inference.unconstrained import Unconstrained
from alma_models.likelihoods.fusion import stored

GUIDES = {
    "normal": autoguide.AutoNormal,
    "low_rank": autoguide.AutoLowRankMultivariateNormal,
    "full_rank": autoguide.AutoMultivariateNormal,
}
MOST_FULL_RANK = 5000  # parameters; its matrix has their square
WINDOW = 200  # steps between looks at the ELBO
SLOWDOWNS = 4
BATCH_SIZE = 10_000  # items, by default
POSITION = "position"  # the site of all the unconstrained parameters

Guide = Callable[..., autoguide.AutoGuide]


def run(
    placed: PlacedModel,
    settings: Settings,
    *,
    guide: str | Guide = "normal",
    batch_size: int | None = None,
    learning_rate: float | None = None,
    max_steps: int = 30_000,
) -> Outcome:
    """A normal approximation, for any model. The draws of the default guide are then corrected.

    Whenever a window of steps fails to raise the mean ELBO by more than its noise, the learning
    rate is cut to a third. It stops when that happens at the last of these rates. `batch_size` was
    used to lay the data out.
    """
    require_whole("max_steps", max_steps, 1)
    structure = placed.bound.structure
    if guide == "full_rank" and structure.size > MOST_FULL_RANK:
        raise AlmaError(
            f"A full_rank guide for {structure.size:,} parameters is too large "
            f"(the limit is {MOST_FULL_RANK:,}). Use guide='low_rank'."
        )
    # Many correlations, each nudged by Adam at every step, add up to a large move.
    rate = (0.05 if guide == "normal" else 0.005) if learning_rate is None else learning_rate
    if not rate > 0:
        raise AlmaError(f"learning_rate must be positive, not {rate}.")
    if not callable(guide):
        require_choice("guide", guide, GUIDES)
        guide = GUIDES[guide]

    space = Unconstrained(structure.latent, for_sampling=False)
    rng = np.random.default_rng(settings.seed)
    batches = placed.problem.blocks_per_shard
    at_once = int(np.clip(CALL_WORK * batches // placed.work, 1, WINDOW))
    elbo: list[float] = []
    slowdowns, previous = 0, None
    with placed.running(), progress_bar(settings.progress, "svi") as bar:

        def window(problem: Problem, state: Any, rate: float) -> tuple[Any, np.ndarray]:
            """Whole passes over the data, and each pass's estimate of the ELBO."""
            order = np.concatenate([rng.permutation(batches) for _ in range(-(-WINDOW // batches))])
            losses = []
            for part in np.split(order, range(at_once, len(order), at_once)):
                padded = np.resize(part, at_once).astype(np.int32)
                state, loss = _steps(guide, space, problem, state, rate, padded, len(part))
                losses.append(np.asarray(loss, dtype=float)[: len(part)])
                bar.update(len(part))
            return state, -np.concatenate(losses).reshape(-1, batches).mean(axis=1)

        state = _start(guide, space, placed.problem, np.uint32(rng.integers(2**32)))
        state, _ = window(placed.pinned(), state, max(rate, 0.02))
        steps = 0
        while slowdowns <= SLOWDOWNS and steps < max_steps:
            state, passes = window(placed.problem, state, rate / 3**slowdowns)
            steps += len(passes) * batches
            if not np.isfinite(passes).all():
                raise AlmaError("The ELBO is not finite. Lower learning_rate, or check the priors.")
            # Differences between passes measure the noise, whatever the trend.
            noise = np.diff(passes).std() / np.sqrt(len(passes)) if len(passes) > 2 else 0
            elbo.append(float(passes.mean()))
            slowdowns += bool(previous is not None and elbo[-1] - previous <= noise)
            previous = elbo[-1]
        draws = settings.draws or default_draws(structure.size)
        if corrected := guide is GUIDES["normal"]:
            positions = corrected_draws(placed, space, *_moments(state), draws, rng)
        else:
            positions = _draw(guide, space, draws, placed.problem, state)
        values = jax.device_get(constrained(space, placed.problem, positions))

    posterior = Posterior({site.name: values[site.name][None] for site in structure.latent})
    # Beyond a few seconds' work, fewer draws give the probabilities well enough.
    averaged = posterior.flat(max(100, 20 * CALL_WORK // placed.work))
    probabilities = class_probabilities(placed, {k: v[None] for k, v in averaged.items()})
    unfinished = f"The ELBO had not settled after {steps:,} steps. Raise max_steps."
    checks = {"elbo": elbo, "steps": steps, "batches": batches, "corrected": corrected}
    return Outcome(posterior, probabilities, checks, [] if slowdowns > SLOWDOWNS else [unfinished])


def _moments(state: Any) -> tuple[np.ndarray, np.ndarray]:
    """The means and standard deviations of the guide "normal". It keeps those under a softplus."""
    fitted = jax.device_get(Adam(0.0).get_params(state.optim_state))
    centre, scale = (fitted[f"{POSITION}_auto_{part}"].astype(float) for part in ("loc", "scale"))
    return centre, np.logaddexp(0, scale)


def _parts(guide: Guide, space: Unconstrained) -> dict[str, tuple[int, ...]]:
    """The sites that a guide sees. Ours see only one, since each takes a second to compile."""
    if guide in GUIDES.values():
        return {POSITION: (space.size,)}
    return {site.name: site.unconstrained_shape for site in space.sites}


def _joined(parts: Iterable[jax.Array]) -> jax.Array:
    return jnp.concatenate([part.ravel() for part in parts])


def _engine(
    guide: Guide, space: Unconstrained, problem: Problem, key: jax.Array, rate: float
) -> tuple[SVI, Any]:
    """A guide learns the model's shapes in `init`, so each compiled function makes its own."""

    def coordinates(problem: Problem) -> jax.Array:
        flat = {
            name: ImproperUniform(real, (), shape) for name, shape in _parts(guide, space).items()
        }
        return _joined(numpyro.sample(name, prior) for name, prior in flat.items())

    def unconstrained(problem: Problem) -> None:
        numpyro.factor(LABEL, -space.potential(problem, stored(coordinates(problem))))

    # A guide tries its model's gradient at the start, which takes seconds to compile.
    shown = coordinates if guide in GUIDES.values() else unconstrained
    approximation = guide(shown, init_loc_fn=init_to_feasible)
    engine = SVI(unconstrained, approximation, Adam(rate, b2=0.99), Trace_ELBO())
    return engine, engine.init(key, problem.minibatch(0))


@compiled("guide", "space")
def _start(guide: Guide, space: Unconstrained, problem: Problem, seed: jax.Array) -> Any:
    state = _engine(guide, space, problem, problem.random_key(seed), 0.0)[1]
    return strongly_typed(state)


@compiled("guide", "space")
def _steps(
    guide: Guide,
    space: Unconstrained,
    problem: Problem,
    state: Any,
    rate: float,
    order: jax.Array,
    used: int,
) -> tuple[Any, jax.Array]:
    engine, _ = _engine(guide, space, problem, state.rng_key, rate)

    def step(index: jax.Array, carry: tuple[Any, jax.Array]) -> tuple[Any, jax.Array]:
        state, loss = engine.update(carry[0], problem.minibatch(order[index]))
        return state, carry[1].at[index].set(loss)

    return jax.lax.fori_loop(0, used, step, (state, order.astype(float)))


@compiled("guide", "space", "draws")
def _draw(guide: Guide, space: Unconstrained, draws: int, problem: Problem, state: Any) -> Any:
    engine, _ = _engine(guide, space, problem, state.rng_key, 0.0)
    parameters = engine.get_params(state)

    def one(key: jax.Array) -> Any:
        drawn = engine.guide.sample_posterior(key, parameters, problem.minibatch(0))
        return _joined(drawn[name] for name in _parts(guide, space))

    return jax.lax.map(one, jax.random.split(state.rng_key, draws))


METHOD = Method(
    "svi",
    run,
    gives="approximate",
    why_not=why_no_posterior,
    worthwhile=1_000_000,  # it is rougher than the others, so sampling is worth a minute or two
    arrangement=lambda bound: Arrangement(batch_size=BATCH_SIZE),
    draws_held=lambda bound, settings: settings.draws or default_draws(bound.structure.size),
)
