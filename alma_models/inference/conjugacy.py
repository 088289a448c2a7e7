"""Counts from gradients: the one update behind `gibbs` and `vb`.

If every latent site is Dirichlet and the likelihood is a sum of products of their entries, then
its gradient with respect to the log of a site is that site's expected counts.
"""

from contextlib import nullcontext
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import Dirichlet

from alma_models.inference.binding import BoundModel
from alma_models.inference.compiling import compiled
from alma_models.inference.layout import Block
from alma_models.inference.problem import Problem, Span, Values
from alma_models.inference.structure import Site, unwrapped
from alma_models.likelihoods.mixtures import DirichletMixture
from alma_models.likelihoods.summing import drawing
from alma_models.text import listed


def counts(
    problem: Problem, values: Values, key: jax.Array | None = None, span: Span | None = None
) -> tuple[jax.Array, dict[str, jax.Array]]:
    """The log likelihood and each site's counts: drawn if there is a `key`, expected if not."""

    def term(problem: Problem, block: Block, number: jax.Array, values: Values, key: Any) -> Any:
        with nullcontext() if key is None else drawing(jax.random.fold_in(key, number)):
            return jax.value_and_grad(problem.block_log_likelihood)(values, block)

    log_likelihood, gradient = problem.total(term, dict(values), key, span=span)
    return log_likelihood, {name: value * gradient[name] for name, value in values.items()}


def prior_counts(problem: Problem, sites: tuple[Site, ...]) -> dict[str, Any]:
    """The sites' priors, where these are constants: concentrations, or a mixture as it is."""
    trace = problem.trace({site.name: jnp.ones(site.shape) for site in sites})
    stated = {site: unwrapped(trace[site.name]["fn"]) for site in sites}
    return {
        site.name: prior
        if site.constant_mixture
        else jnp.broadcast_to(prior.concentration, site.shape).astype(float)
        for site, prior in stated.items()
    }


@compiled("sites")
def constant_priors(sites: tuple[Site, ...], problem: Problem) -> Values:
    """`prior_counts`, for use outside a compiled function."""
    return prior_counts(problem, sites)


def why_not_conjugate(bound: BoundModel) -> str | None:
    """The reason that counts do not sum up what the labels say, if there is one."""
    structure = bound.structure
    counted = [site for site in structure.latent if site.in_likelihood]
    if others := [
        s.name for s in counted if not issubclass(s.family, Dirichlet | DirichletMixture)
    ]:
        return f"its site {others[0]!r} is not Dirichlet"
    if bound.model.conjugate is not None:
        return None if bound.model.conjugate else "it is declared not to be conjugate"
    if any(site.name in other.parents for site in counted for other in structure.latent):
        return "its priors depend on parameters that the labels depend on too"
    if structure.other_terms:
        return "it has terms beside its labels and its priors"
    if structure.flow.wrapped_sums:
        return "it calls sum_out inside vmap, scan or jit (broadcast instead)"
    if structure.flow.piecewise:
        return f"it applies {listed(sorted(structure.flow.piecewise))} to its parameters"
    placed = bound.place(precise=True)
    rng = np.random.default_rng(0)
    point = {site.name: np.ones(site.shape) for site in structure.latent}
    point |= {site.name: rng.dirichlet([3] * site.shape[-1], site.shape[:-1]) for site in counted}
    with placed.running():
        if _counts_are_whole(placed.problem, point):
            return None
    return (
        "its likelihood is not a sum of products of its parameters (write a two-way choice as "
        "a Dirichlet, never as 1 - p, and add alternatives up with sum_out)"
    )


def why_not_constant(bound: BoundModel) -> str | None:
    """`why_not_conjugate`, where the priors must also be constants."""
    if reason := why_not_conjugate(bound):
        return reason
    learnt = [
        site.name
        for site in bound.structure.latent
        if not (site.plain_dirichlet or site.constant_mixture)
    ]
    return f"the prior of {learnt[-1]!r} is not a constant Dirichlet" if learnt else None


@compiled()
def _counts_are_whole(problem: Problem, point: Values) -> jax.Array:
    _, drawn = counts(problem, point, jax.random.key(0))
    return jnp.array([jnp.abs(n - jnp.round(n).clip(0)).max() < 1e-6 for n in drawn.values()]).all()
