"""Counts from gradients: the one update behind `gibbs` and `vb`.

If every latent site is Dirichlet and the likelihood is a sum of products of their entries, then
its gradient with respect to the log of a site is that site's expected counts.
"""

from contextlib import nullcontext
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from alma_models.inference.compiling import compiled
from alma_models.inference.layout import Block
from alma_models.inference.problem import LABEL, Problem, Values
from alma_models.inference.structure import Site, unwrapped
from alma_models.inference.task import Subject
from alma_models.likelihoods.summing import drawing


def counts(
    problem: Problem, values: Values, key: jax.Array | None = None
) -> tuple[jax.Array, dict[str, jax.Array]]:
    """The log likelihood and each site's counts: drawn if there is a `key`, expected if not."""

    def term(problem: Problem, block: Block, number: jax.Array, values: Values, key: Any) -> Any:
        with nullcontext() if key is None else drawing(jax.random.fold_in(key, number)):
            return jax.value_and_grad(problem.block_log_likelihood)(values, block)

    log_likelihood, gradient = problem.total(term, dict(values), key)
    return log_likelihood, {name: value * gradient[name] for name, value in values.items()}


def prior_counts(problem: Problem, sites: tuple[Site, ...]) -> dict[str, jax.Array]:
    """The concentrations of the sites' priors."""
    return _concentrations(problem, {site.name: jnp.ones(site.shape) for site in sites})


def why_not_conjugate(subject: Subject) -> str | None:
    """The reason that `gibbs` and `vb` do not apply, if there is one."""
    if others := [site.name for site in subject.structure.latent if not site.dirichlet]:
        return f"its site {others[0]!r} is not Dirichlet"
    if subject.model.conjugate is not None:
        return None if subject.model.conjugate else "it is declared not to be conjugate"
    task = subject.task(precise=True)
    rng = np.random.default_rng(0)
    points = [
        {s.name: rng.dirichlet([3] * s.shape[-1], s.shape[:-1]) for s in subject.structure.latent}
        for _ in range(2)
    ]
    with task.running():
        fixed, whole = _probe(task.problem, *points)
    if not fixed:
        return "its priors depend on other parameters, or it has terms beside its labels"
    if not whole:
        return (
            "its likelihood is not a sum of products of its parameters (write a two-way choice as "
            "a Dirichlet, never as 1 - p, and add alternatives up with sum_out)"
        )
    return None


def _concentrations(problem: Problem, values: Values) -> dict[str, jax.Array]:
    trace = problem.trace(values)
    return {
        name: jnp.broadcast_to(unwrapped(trace[name]["fn"]).concentration, value.shape).astype(
            float
        )
        for name, value in values.items()
    }


@compiled()
def _probe(problem: Problem, point: Values, other: Values) -> tuple[Any, Any]:
    """Whether the priors are constants, and whether drawn counts are whole and not negative."""
    sites = problem.trace(point).items()
    extra = any(site.get("is_observed") and name != LABEL for name, site in sites)
    scaled = any(site.get("scale") is not None for _, site in sites)
    same = jax.tree.map(jnp.array_equal, *(_concentrations(problem, p) for p in (point, other)))
    _, drawn = counts(problem, point, jax.random.key(0))
    whole = [jnp.abs(n - jnp.round(n).clip(0)).max() < 1e-6 for n in drawn.values()]
    return jnp.array([*same.values(), not extra, not scaled]).all(), jnp.array(whole).all()
