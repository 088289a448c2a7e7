"""What a model's trace says about it."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import handlers

from alma_models.data import Annotations
from alma_models.errors import AlmaError
from alma_models.inference.compiling import tracing
from alma_models.inference.problem import LABEL, Program, is_latent
from alma_models.likelihoods import Design, LatentClass
from alma_models.likelihoods.summing import drawing
from alma_models.models import Model


class Site(NamedTuple):
    """A sampled or deterministic site. A dimension that no plate names is None."""

    name: str
    shape: tuple[int, ...]
    plates: tuple[str | None, ...]
    free_shape: tuple[int, ...] = ()
    dirichlet: bool = False


@dataclass(frozen=True)
class Structure:
    """A model's sites, and how its likelihood depends on items."""

    latent: tuple[Site, ...]
    derived: tuple[Site, ...]
    states: int
    exchangeable: bool
    inner_choices: bool  # whether the model sums out anything beside each item's class and state

    @property
    def size(self) -> int:
        """The number of values in one draw."""
        return sum(math.prod(site.shape) for site in (*self.latent, *self.derived))

    def within(self, plate: str) -> list[str]:
        """The latent sites that have a value for each member of a plate."""
        return [site.name for site in self.latent if plate in site.plates]


def read_structure(model: Model, data: Annotations, priors: Any) -> Structure:
    """Trace the model on the data's shapes alone, which computes nothing."""
    leaves, tree = jax.tree.flatten((Design.of(data), data.codes.label, priors))
    shapes = tuple(jax.ShapeDtypeStruct(np.shape(leaf), jnp.result_type(leaf)) for leaf in leaves)
    return _read(Program.of(model), model.name, model.exchangeable, tree, shapes)


def dimensions(model: Model, structure: Structure) -> dict[str, tuple[str, ...]]:
    """A name for every axis of every site."""
    result = {}
    for site in (*structure.latent, *structure.derived):
        declared = list(model.event_dims.get(site.name, ()))
        names = [*site.plates[: len(site.shape) - len(declared)], *declared]
        result[site.name] = tuple(n or f"{site.name}_dim_{axis}" for axis, n in enumerate(names))
    return result


@functools.lru_cache(maxsize=256)
def _read(
    program: Program, name: str, exchangeable: bool | None, tree: Any, shapes: tuple[Any, ...]
) -> Structure:
    found = []

    def inspect(design: Design, labels: jax.Array, priors: Any) -> None:
        with drawing(jax.random.key(0)) as sums:
            sites = _trace(program, design, labels, priors)
        _require_contract(name, sites)
        latent = tuple(_site(site) for site in sites.values() if is_latent(site))
        derived = tuple(_site(site) for site in sites.values() if site["type"] == "deterministic")
        alike = _ignores_items(program, design, priors) if exchangeable is None else exchangeable
        states = sites[LABEL]["fn"].log_emissions.shape[2]
        found.append(Structure(latent, derived, states, alike, next(sums) > 0))

    with tracing():
        jax.eval_shape(inspect, *jax.tree.unflatten(tree, shapes))
    return found[0]


def _trace(program: Program, design: Design, labels: Any, priors: Any) -> dict[str, Any]:
    def placeholder(site: dict[str, Any]) -> jax.Array | None:
        if not is_latent(site):
            return None
        return jnp.ones(site["fn"].shape(), int if site["fn"].support.is_discrete else float)

    with (
        handlers.block(),
        handlers.trace() as sites,
        handlers.substitute(substitute_fn=placeholder),
    ):
        program(design, labels, priors)
    return sites


def _ignores_items(program: Program, design: Design, priors: Any) -> bool:
    """Whether the model runs on a design from which all facts about items have been removed."""
    hidden: dict[str, Any] = dict.fromkeys(
        ("item", "coder", "mask", "weight", "known", "items"), object()
    )
    try:
        likelihood = _trace(program, replace(design, **hidden), object(), priors)[LABEL]["fn"]
    except Exception:
        return False
    return likelihood.log_weights.ndim == 2 and likelihood.context is None


def _require_contract(name: str, sites: dict[str, Any]) -> None:
    label = sites.get(LABEL, {})
    if not (isinstance(label.get("fn"), LatentClass) and label["is_observed"]):
        raise AlmaError(
            f"{name} must observe its labels outside any plate, as "
            'numpyro.sample("label", LatentClass(...), obs=labels).'
        )
    if label["scale"] is not None:
        raise AlmaError(f"{name} scales its labels, which LOO cannot undo. Remove the scale.")
    for site in sites.values():
        if site["type"] == "param":
            raise AlmaError(f"{name} has no prior for {site['name']!r}. Use numpyro.sample for it.")
        if is_latent(site) and site["fn"].support.is_discrete:
            raise AlmaError(
                f"{name} samples the discrete site {site['name']!r}. Sum it out instead: with "
                "sum_out, or as a state of LatentClass."
            )
    if not any(map(is_latent, sites.values())):
        raise AlmaError(f"{name} has nothing to infer. Give it at least one parameter.")


def _site(site: dict[str, Any]) -> Site:
    shape = jnp.shape(site["value"])
    plates: list[str | None] = [None] * len(shape)
    if not is_latent(site):
        return Site(site["name"], shape, tuple(plates))
    for frame in site["cond_indep_stack"]:
        plates[frame.dim - site["fn"].event_dim] = frame.name
    free_shape = dist.biject_to(site["fn"].support).inverse_shape(shape)
    dirichlet = isinstance(unwrapped(site["fn"]), dist.Dirichlet)
    return Site(site["name"], shape, tuple(plates), tuple(free_shape), dirichlet)


def unwrapped(distribution: dist.Distribution) -> dist.Distribution:
    """The distribution that plates, `expand` and `to_event` wrapped."""
    while isinstance(distribution, dist.ExpandedDistribution | dist.Independent):
        distribution = distribution.base_dist
    return distribution
