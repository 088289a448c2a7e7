"""Running a model forwards, and dealing items to coders."""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from numpyro import handlers

from alma_models.data.features import Features
from alma_models.errors import AlmaError, require_choice, require_whole
from alma_models.inference.binding import BoundModel
from alma_models.inference.compiling import compiled
from alma_models.inference.problem import LABEL, Program, Values
from alma_models.kinds import for_kind


class Drawn(NamedTuple):
    """The labels, what was summed out behind them, and the sampled and deterministic sites."""

    labels: np.ndarray
    truth: Any
    sites: dict[str, np.ndarray]


def draw(bound: BoundModel, given: Values, rng: np.random.Generator) -> Drawn:
    """One draw from the model, in which the `given` sites are fixed."""
    structure, fixed = bound.structure, {}
    shapes = {site.name: site.shape for site in (*structure.latent, *structure.derived)}
    for name, value in given.items():
        require_choice(f"parameter of {bound.model.name}", name, shapes)
        try:
            fixed[name] = np.broadcast_to(np.asarray(value, dtype=float), shapes[name])
        except ValueError as error:
            raise AlmaError(f"{name} needs numbers that fit the shape {shapes[name]}.") from error
    arguments = bound.whole.design, bound.priors, fixed, np.uint32(rng.integers(2**32))
    labels, truth, sites, valid = jax.device_get(_generate(bound.program, *arguments))
    if outside := [name for name in fixed if not valid[name]]:
        raise AlmaError(
            f"The values given for {outside[0]} are impossible. Probabilities must sum to 1 over "
            "their last axis, and scales must be positive."
        )
    return Drawn(labels, truth, sites)


def simulated(blank: Any, drawn: Drawn, rng: np.random.Generator) -> Any:
    """The blank data, filled with a draw."""
    sites = {name: value for name, value in drawn.sites.items() if name != LABEL}
    maker = for_kind("simulation.kinds", blank.kind)
    return maker.filled(replace(blank, parameters=sites), drawn, rng)


def resampled(data: Any, items: int | None, rng: np.random.Generator) -> tuple[np.ndarray, Any]:
    """For each new item, a fitted one that it is like; and the features that they have from it."""
    source = (
        np.arange(len(data.items)) if items is None else rng.integers(len(data.items), size=items)
    )
    return source, data.features and data.features.take(source)._replace(trained_on=data.features)


def deal(items: int, coders: int, per_item: int | None, rng: np.random.Generator) -> np.ndarray:
    """For each item, a sorted row of different coders."""
    per_item = min(5, coders) if per_item is None else per_item
    require_whole("labels_per_item", per_item, 1)
    if per_item > coders:
        raise AlmaError(
            f"{per_item} labels per item need at least {per_item} coders, not {coders}."
        )
    # Floyd's way to sample without replacement, which needs no table of items x coders.
    chosen = np.empty((items, per_item), np.int32)
    for place, last in enumerate(range(coders - per_item, coders)):
        pick = rng.integers(last + 1, size=items)
        chosen[:, place] = np.where((chosen[:, :place] == pick[:, None]).any(axis=1), last, pick)
    return np.sort(chosen)


def random_features(items: int, rng: np.random.Generator, width: int = 5) -> Features:
    """Independent standard normals."""
    return Features(rng.standard_normal((items, width), np.float32), None, pd.RangeIndex(width))


@compiled("program")
def _generate(program: Program, design: Any, priors: Any, given: Values, seed: jax.Array) -> Any:
    parameters_key, labels_key = jax.random.split(jax.random.key(seed))
    seeded = handlers.seed(handlers.substitute(program, dict(given)), parameters_key)
    sites = handlers.trace(seeded).get_trace(design, None, priors)
    values = {k: site["value"] for k, site in sites.items() if site["type"] != "plate"}
    valid = {k: "fn" not in sites[k] or sites[k]["fn"].support(given[k]).all() for k in given}
    return *sites[LABEL]["fn"].sample_with_truth(labels_key), values, valid
