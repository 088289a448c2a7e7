"""Mean-field variational Bayes by coordinate ascent. For Dawid-Skene this is IBCC."""

import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import digamma
from tqdm import tqdm

from alma_models.errors import AlmaError, require_whole
from alma_models.inference.binding import PlacedModel
from alma_models.inference.compiling import compiled
from alma_models.inference.conjugacy import constant_priors, counts, why_not_constant
from alma_models.inference.devices import place
from alma_models.inference.evaluation import class_probabilities
from alma_models.inference.posterior import LOG_FLOOR, Arrays, Posterior, default_draws
from alma_models.inference.problem import Problem, Span, Values
from alma_models.inference.threads import cores, in_threads, progress_bar
from alma_models.inference.types import Arrangement, Method, Outcome, Settings
from alma_models.likelihoods.mixtures import log_beta


class _Ascent(NamedTuple):
    concentrations: Arrays
    elbo: list[float]
    converged: bool


def run(
    placed: PlacedModel,
    settings: Settings,
    *,
    restarts: int = 0,
    start: Arrays | None = None,
    tolerance: float = 1e-8,
    max_steps: int = 2000,
) -> Outcome:
    """A Dirichlet for each site, for conjugate models.

    It stops when a step raises the ELBO by less than `tolerance` per label. Each restart begins
    from classes drawn near the vote, and the highest ELBO wins. `start` holds the concentrations
    of an earlier fit, with NaN where it has none.
    """
    require_whole("restarts", restarts, 0)
    require_whole("max_steps", max_steps, 1)
    if not tolerance >= 0:
        raise AlmaError(f"tolerance cannot be {tolerance}. Give a small positive number.")
    structure = placed.bound.structure
    least_gain = tolerance * len(placed.bound.data)
    ascents = []
    with placed.running(), progress_bar(settings.progress, "vb") as bar:
        prior = constant_priors(structure.latent, placed.problem)
        for attempt in range(1 + restarts):
            if start is not None and attempt == 0 and placed.start is None:
                filled = {k: np.where(np.isnan(start[k]), prior[k], start[k]) for k in prior}
                first = place(filled, placed.devices)
            else:
                rng = np.random.default_rng((settings.seed, attempt)) if attempt else None
                first = _step(
                    placed, placed.pinned(rng), prior, _jittered(placed, prior, settings, attempt)
                )[0]
            ascents.append(_ascend(placed, prior, first, least_gain, max_steps, bar))
        best = max(ascents, key=lambda ascent: ascent.elbo[-1])
        typical = jax.device_get(_typical(best.concentrations))

    draws = settings.draws or default_draws(structure.size)
    posterior = Posterior(best.concentrations, dirichlet_draws=draws, seed=settings.seed)
    probabilities = class_probabilities(placed, {k: v[None, None] for k, v in typical.items()})
    checks = {"elbo": best.elbo, "elbo_by_start": [ascent.elbo[-1] for ascent in ascents]}
    unfinished = f"The ELBO was still rising after {max_steps:,} steps. Raise max_steps."
    return Outcome(posterior, probabilities, checks, [] if best.converged else [unfinished])


def _jittered(placed: PlacedModel, prior: Values, settings: Settings, attempt: int) -> Values:
    """The prior, with noise if the model has components that would otherwise stay alike."""
    if placed.bound.model.unordered is None:
        return prior
    rng = np.random.default_rng((settings.seed, attempt, 1))
    noisy = {k: np.asarray(v) * rng.lognormal(0, 0.5, v.shape) for k, v in prior.items()}
    return place(noisy, placed.devices)


def _ascend(
    placed: PlacedModel,
    prior: Values,
    current: Values,
    least_gain: float,
    max_steps: int,
    bar: tqdm,
) -> _Ascent:
    elbo: list[float] = []
    while True:
        following, value = _step(placed, placed.problem, prior, current)
        elbo.append(float(value))
        bar.update()
        if not np.isfinite(elbo[-1]):
            raise AlmaError("The ELBO is not finite. Check the priors for extreme values.")
        converged = len(elbo) > 1 and elbo[-1] - elbo[-2] <= least_gain
        if converged or len(elbo) >= max_steps:
            return _Ascent(jax.device_get(current), elbo, converged)
        current = following


def _expected_log(concentrations: jax.Array) -> jax.Array:
    return digamma(concentrations) - digamma(concentrations.sum(axis=-1, keepdims=True))


@compiled()
def _typical(concentrations: Values) -> Values:
    return {k: jnp.exp(_expected_log(v).clip(LOG_FLOOR)) for k, v in concentrations.items()}


def _step(
    placed: PlacedModel, problem: Problem, prior: Values, current: Values
) -> tuple[Values, Any]:
    """The next concentrations, and the ELBO of the present ones. Each core takes some blocks."""
    blocks = problem.blocks_per_shard
    if blocks == 1 or len(placed.devices) > 1 or placed.devices[0].platform != "cpu":
        return _whole_step(problem, prior, current)

    def part(span: Span) -> Any:
        with placed.running():
            return jax.block_until_ready(_expected_counts(problem, typical, span))

    typical, edges = _typical(current), np.linspace(0, blocks, min(cores(), blocks) + 1)
    return _update(prior, current, in_threads(part, itertools.pairwise(edges.astype(int).tolist())))


@compiled()
def _whole_step(problem: Problem, prior: Values, current: Values) -> tuple[Values, Any]:
    return _update.__wrapped__(prior, current, [counts(problem, _typical.__wrapped__(current))])


@compiled()
def _expected_counts(problem: Problem, typical: Values, span: Span) -> Any:
    return counts(problem, typical, span=span)


@compiled()
def _update(prior: Values, current: Values, parts: list[Any]) -> tuple[Values, Any]:
    log_likelihood, expected = jax.tree.map(lambda *terms: sum(terms), *parts)
    divergence = sum(
        (log_beta(prior[k]) - log_beta(current[k])).sum()
        + ((current[k] - prior[k]) * _expected_log(current[k])).sum()
        for k in prior
    )
    return {name: prior[name] + expected[name] for name in prior}, log_likelihood - divergence


METHOD = Method(
    "vb",
    run,
    gives="approximate",
    why_not=why_not_constant,
    arrangement=lambda bound: Arrangement(precise=True),  # float32 cannot see the last gains
)
