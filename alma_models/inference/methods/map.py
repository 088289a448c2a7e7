"""`map`: the posterior's mode, by L-BFGS on NumPyro's log density."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from scipy.optimize import minimize

from alma_models.errors import AlmaError, require_whole
from alma_models.inference.binding import BoundModel, PlacedModel
from alma_models.inference.compiling import compiled
from alma_models.inference.evaluation import class_probabilities
from alma_models.inference.posterior import Posterior
from alma_models.inference.problem import Problem
from alma_models.inference.structure import unwrapped
from alma_models.inference.threads import progress_bar
from alma_models.inference.types import Arrangement, Method, Outcome, Settings
from alma_models.inference.unconstrained import Unconstrained
from alma_models.likelihoods.effects import Deviations
from alma_models.likelihoods.mixtures import DirichletMixture
from alma_models.text import listed

PINNED_STEPS = 30
TOLERANCE = 1e-11  # of the relative change in the log density


def why_no_mode(bound: BoundModel) -> str | None:
    """The reason that the density has no peak, if the model's structure gives one."""
    if local := bound.local:
        return f"each item's own {local[0]!r} would be fitted to a few labels, far from its mean"
    for site in bound.structure.latent:
        if (site.pooled_over and site.learnt_spread) or site.family is Deviations:
            return (
                f"the spread of {site.name!r} is learnt, and the density grows without bound as "
                "that shrinks"
            )
    return None


def run(placed: PlacedModel, settings: Settings, *, max_steps: int = 5000) -> Outcome:
    """One point and no uncertainty, for any model whose density has a peak."""
    require_whole("max_steps", max_steps, 1)
    plain = Unconstrained(placed.bound.structure.latent)
    # A little noise parts any components that are alike in the prior.
    position = np.random.default_rng(settings.seed).normal(0, 0.01, plain.size)
    with placed.running(), progress_bar(settings.progress, "map") as bar:
        spiked = jax.device_get(_describe(plain, placed.problem, position)[1])
        space = replace(plain, in_log_odds=tuple(name for name in spiked if spiked[name]))

        def maximise(problem: Problem, jacobian: bool, start: np.ndarray, steps: int) -> Any:
            def objective(position: np.ndarray) -> Any:
                bar.update()
                return potential_and_gradient(space, problem, position, jacobian)

            options = {"maxiter": steps, "maxfun": 3 * steps + 20, "ftol": TOLERANCE}
            return minimize(objective, start, jac=True, method="L-BFGS-B", options=options)

        # The Jacobian keeps the start away from the edges, where gradients vanish.
        position = maximise(placed.pinned(), True, position, PINNED_STEPS).x
        position = maximise(placed.problem, True, position, max_steps).x
        result = maximise(placed.problem, False, position, max_steps)
        values = jax.device_get(_describe(plain, placed.problem, result.x)[0])

    if not np.isfinite(result.fun):
        raise AlmaError("The model's log density is not finite. Check the model and its priors.")
    posterior = Posterior({name: value[None, None] for name, value in values.items()})
    checks = {"log_density": -float(result.fun), "steps": int(result.nit)}
    # A line search that fails has reached the limit of rounding, unless the slope is still steep.
    settled = result.status == 0 or (result.status == 2 and np.abs(result.jac).max() < 0.01)
    unfinished = f"The search for the mode stopped after {result.nit:,} steps. Raise max_steps."
    probabilities = class_probabilities(placed, posterior.values)
    moved = (
        f"The mode of {listed(space.in_log_odds)} is that of the log odds, since a prior "
        "concentration below 1 makes the density of the probabilities infinite at 0."
    )
    notes = (moved,) if space.in_log_odds else ()
    return Outcome(posterior, probabilities, checks, [] if settled else [unfinished], notes)


def potential_and_gradient(
    space: Unconstrained, problem: Problem, position: np.ndarray, jacobian: bool
) -> tuple[float, np.ndarray]:
    """As SciPy's optimisers take them."""
    value, gradient = jax.device_get(_objective(space, problem, position, jacobian))
    return (value, gradient) if np.isfinite(value) else (np.inf, np.zeros_like(position))


@compiled("space")
def _objective(space: Unconstrained, problem: Problem, position: jax.Array, jacobian: bool) -> Any:
    return jax.value_and_grad(space.potential, 1)(problem, position, jacobian)


@compiled("space")
def _describe(space: Unconstrained, problem: Problem, position: jax.Array) -> tuple[Any, Any]:
    """The sites' values, and for each site of probabilities whether its prior is unbounded."""
    values = space.constrain(problem, position)
    trace = problem.trace(values)
    spiked = {}
    for name in values:
        prior = unwrapped(trace[name]["fn"])
        if isinstance(prior, dist.Beta):
            spiked[name] = jnp.any(jnp.minimum(prior.concentration0, prior.concentration1) < 1)
        elif isinstance(prior, dist.Dirichlet | DirichletMixture):
            spiked[name] = jnp.any(prior.concentration < 1)
    return values, spiked


METHOD = Method(
    "map",
    run,
    gives="point",
    why_not=why_no_mode,
    arrangement=lambda bound: Arrangement(precise=True),  # float32 cannot see the last gains
)
