"""Data from one of a fit's draws: on the fit's own design, or on one of another size."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from alma_models.data.choices import Choices
from alma_models.errors import AlmaError, require_whole
from alma_models.inference.problem import Values
from alma_models.kinds import for_kind
from alma_models.results.record import Fit
from alma_models.simulation.drawing import draw, simulated
from alma_models.unused import not_used


def simulate_from(fit: Fit, given: Values, rng: np.random.Generator, **sizes: int | None) -> Any:
    """`sizes` are `items`, `coders` and `labels_per_item`; None keeps the fit's own."""
    maker = for_kind("simulation.kinds", fit.data.kind, "simulate")
    blank = maker.like(fit.data)
    bound, draws = fit._bound(blank), fit._posterior.flat(1000)
    pick = rng.integers(len(next(iter(draws.values()))))
    values = {name: array[pick] for name, array in draws.items()}

    if isinstance(blank, Choices) and sizes["items"] not in (None, len(blank.items)):
        not_used("a fit of choices is about its own items", items=True)
        sizes["items"] = None
    if blank.anonymous and sizes["coders"] is not None:
        not_used("the fit's data name no coders", coders=True)
        sizes["coders"] = None
    asked = {name: size is not None for name, size in sizes.items()}
    if any(asked.values()):
        try:
            if not (bound.model.built_in or bound.structure.exchangeable):
                raise AlmaError(f"{fit.model_name} tells its own items apart.")
            return _resized(fit, blank, values, given, rng, **sizes)
        except AlmaError as error:
            not_used(str(error).partition(". ")[0].rstrip("."), **asked)
    latent = {site.name: values[site.name] for site in bound.structure.latent}
    return simulated(blank, draw(bound, {**latent, **given}, rng), rng)


def _resized(
    fit: Fit,
    data: Any,
    values: Values,
    given: Values,
    rng: np.random.Generator,
    items: int | None,
    coders: int | None,
    labels_per_item: int | None,
) -> Any:
    """New items, dealt at random to some or all of the fit's coders, and to copies of them."""
    maker, fitted = for_kind("simulation.kinds", data.kind), len(data.coders)
    coders = fitted if coders is None else coders
    require_whole("coders", coders, 1)
    if items is not None:
        require_whole("items", items, 1)
    if labels_per_item is None:
        usual = max(round(data.labels_per("item").mean()), 1)
        distinct = not (data.anonymous or isinstance(data, Choices))
        labels_per_item = min(usual, coders) if distinct else usual
    require_whole("labels_per_item", labels_per_item, 1)

    # Priors may name any of the fit's coders, so those who are left out go only after the draw.
    original = np.append(np.arange(fitted), rng.integers(fitted, size=max(coders - fitted, 0)))
    present = np.sort(rng.permutation(len(original))[:coders]).astype(np.int32)
    dealt = np.zeros(labels_per_item, np.int32) if data.anonymous else present
    blank = maker.anew(data, fit.model, items, len(dealt), labels_per_item, rng)
    blank = replace(
        blank,
        coders=_with_newcomers(data.coders, len(original)),
        codes=blank.codes._replace(coder=dealt[blank.codes.coder]),
        coder_features=data.coder_features and data.coder_features.take(original),
        anonymous=data.anonymous,
    )

    bound, dims = fit._bound(blank), fit._posterior.dims
    values, structure = _of_coders(values, dims, original), bound.structure
    # Utilities are sampled in terms that depend on the design, so they are fixed themselves.
    sites = structure.derived if isinstance(data, Choices) else ()
    sites += tuple(site for site in structure.latent if "item" not in site.plates)
    shapes = {name: value.shape for name, value in values.items()}
    fixed = {s.name: values[s.name] for s in sites if shapes.get(s.name) == s.shape}
    result = simulated(blank, draw(bound, {**fixed, **given}, rng), rng)
    return replace(
        result,
        coders=result.coders[present],
        codes=result.codes._replace(coder=present.searchsorted(result.codes.coder).astype("i4")),
        features=result.features and result.features._replace(trained_on=None),
        coder_features=result.coder_features and result.coder_features.take(present),
        parameters=_of_coders(result.parameters, dims, present),
    )


def _of_coders(values: Values, dims: Any, coders: np.ndarray) -> dict[str, np.ndarray]:
    axes = {name: axes.index("coder") for name, axes in dims.items() if "coder" in axes}
    return {k: v.take(coders, axes[k]) if k in axes else v for k, v in values.items()}


def _with_newcomers(coders: pd.Index, total: int) -> pd.Index:
    if not (numbers := range(1, total - len(coders) + 1)):
        return coders
    if pd.api.types.is_integer_dtype(coders):
        return pd.Index([*coders, *(coders.max() + n for n in numbers)], name="coder")
    free = pd.Index(f"new{n}" for n in range(1, total + 1)).difference(coders, sort=False)
    return pd.Index([*coders, *free[: len(numbers)]], name="coder", tupleize_cols=False)
