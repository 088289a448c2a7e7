"""`simulate`: data drawn from a model itself."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import jax
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from numpyro import handlers

from alma_models import models
from alma_models.data import NO_ANSWER, Annotations, Codes
from alma_models.data.classes import declared_classes
from alma_models.data.expansion import expanded
from alma_models.errors import AlmaError, require_choice, require_whole
from alma_models.inference.compiling import compiled
from alma_models.inference.problem import LABEL, Program, Values
from alma_models.inference.task import Subject
from alma_models.likelihoods import Design
from alma_models.results.record import Fit


def simulate(
    model: models.ModelLike | Fit = models.DEFAULT,
    *,
    items: int = 500,
    coders: int = 20,
    labels_per_item: int | None = None,
    classes: int | Sequence[Hashable] = 2,
    priors: Mapping[str, Any] | None = None,
    parameters: Mapping[str, ArrayLike] | None = None,
    seed: int = 0,
) -> Annotations:
    """Draw parameters from the prior, then true classes and labels from the model.

    The result's `gold` holds the true classes, and its `parameters` the values that were drawn.

    Parameters
    ----------
    model : str, Model, function or Fit
        Given a fit, the parameters are one of its draws and the design is that of its data.
    items, coders : int
    labels_per_item : int, optional
        Each item gets this many different coders, at random. By default 5, or all there are.
    classes : int or list
        Their number, or their names.
    priors : mapping, optional
        As for `fit`.
    parameters : mapping, optional
        Values to use instead of drawing them, by site.
    seed : int
    """
    require_whole("seed", seed, 0)
    rng = np.random.default_rng(seed)
    given: dict[str, Any] = dict(parameters or {})
    if isinstance(model, Fit):
        subject = model._subject(expanded(model.data))
        draws = model._posterior.flat(1000)
        pick = rng.integers(len(next(iter(draws.values()))))
        given = {site.name: draws[site.name][pick] for site in subject.structure.latent} | given
    else:
        blank = _random_design(items, coders, labels_per_item, classes, rng)
        subject = Subject.of(models.resolve(model)(**priors or {}), blank)
    shapes = {site.name: site.shape for site in subject.structure.latent}
    for name, value in given.items():
        require_choice(f"parameter of {subject.model.name}", name, shapes)
        try:
            given[name] = np.broadcast_to(np.asarray(value, dtype=float), shapes[name])
        except ValueError as error:
            raise AlmaError(f"{name} needs numbers that fit the shape {shapes[name]}.") from error

    data = subject.data
    arguments = Design.of(data), subject.priors, given, np.uint32(rng.integers(2**32))
    label, truth, values, valid = jax.device_get(_generate(subject.program, *arguments))
    if outside := [name for name in given if not valid[name]]:
        raise AlmaError(
            f"The values given for {outside[0]} are impossible. Probabilities must sum to 1 over "
            "their last axis, and scales must be positive."
        )
    order = np.lexsort((label, data.codes.coder, data.codes.item))
    return replace(
        data,
        codes=data.codes._replace(label=label[order].astype("i4"), gold=truth.astype("i4")),
        source=f"simulated from {subject.model.name} with seed {seed}",
        notices=(),
        dropped={},
        parameters={name: values[name] for name in shapes},
    )


@compiled("program")
def _generate(program: Program, design: Design, priors: Any, given: Values, seed: jax.Array) -> Any:
    parameters_key, labels_key = jax.random.split(jax.random.key(seed))
    seeded = handlers.seed(handlers.substitute(program, dict(given)), parameters_key)
    sites = handlers.trace(seeded).get_trace(design, None, priors)
    values = {name: site["value"] for name, site in sites.items() if site["type"] == "sample"}
    valid = {name: sites[name]["fn"].support(given[name]).all() for name in given}
    return *sites[LABEL]["fn"].sample_with_classes(labels_key), values, valid


def _random_design(
    items: int, coders: int, per_item: int | None, classes: Any, rng: np.random.Generator
) -> Annotations:
    require_whole("items", items, 1)
    require_whole("coders", coders, 1)
    per_item = min(5, coders) if per_item is None else per_item
    require_whole("labels_per_item", per_item, 1)
    if per_item > coders:
        raise AlmaError(
            f"{per_item} labels per item need at least {per_item} coders, not {coders}."
        )
    if isinstance(classes, Integral):
        require_whole("classes", classes, 2)
        classes = range(int(classes))
    # Floyd's way to sample without replacement, which needs no table of items x coders.
    chosen = np.empty((items, per_item), np.int32)
    for place, last in enumerate(range(coders - per_item, coders)):
        pick = rng.integers(last + 1, size=items)
        chosen[:, place] = np.where((chosen[:, :place] == pick[:, None]).any(axis=1), last, pick)
    item = np.repeat(np.arange(items, dtype=np.int32), per_item)
    none, once = np.full(items, NO_ANSWER, np.int32), np.ones(items, np.int64)
    return Annotations(
        items=pd.RangeIndex(items, name="item"),
        coders=pd.RangeIndex(coders, name="coder"),
        classes=declared_classes(classes),
        codes=Codes(item, np.sort(chosen).ravel(), 0 * item, none, none, once, 0 * none),
    )
