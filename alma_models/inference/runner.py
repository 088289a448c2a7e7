"""From a model and its data to a judged posterior."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from alma_models.errors import AlmaError, require_choice, require_whole
from alma_models.inference.alignment import aligned
from alma_models.inference.binding import BoundModel, PlacedModel
from alma_models.inference.devices import DeviceChoice
from alma_models.inference.evaluation import at_each_draw, derived_values
from alma_models.inference.layout import Kept
from alma_models.inference.methods import METHODS, choose, require_usable
from alma_models.inference.modes import in_best_mode
from alma_models.inference.posterior import Posterior
from alma_models.inference.structure import dimensions
from alma_models.inference.truncation import check_process, check_quadrature, refined
from alma_models.inference.types import Outcome, Run, Settings
from alma_models.text import listed

FLOAT32_COUNTS = 20_000
REFINEMENTS = 2  # of a quadrature that the user left alone


def infer(
    bound: BoundModel,
    method: str,
    settings: Settings,
    device: DeviceChoice = None,
    kept: Kept | None = None,
    /,
    **options: Any,
) -> tuple[PlacedModel, Posterior, np.ndarray, Run]:
    """The model as it ran, the posterior, the class probabilities and the record of the run."""
    require_choice("method", method, ["auto", *METHODS])
    for name, least in (("chains", 1), ("draws", 1), ("warmup", 0), ("seed", 0)):
        if getattr(settings, name) is not None or name == "seed":
            require_whole(name, getattr(settings, name), least)
    because, placed = "", None
    if method == "auto" and bound.model.method:
        method, because = bound.model.method, f"that is the usual one for {bound.model.name}"
    elif method == "auto":
        if options:
            raise AlmaError(
                f"fit has no setting {listed(options)}. If it is one method's option, name that "
                "method with method=; if it is a prior, put it in priors=."
            )
        placed = bound.place(device, precise=True, kept=kept)
        method, because = choose(placed, settings)

    may_refine = bound.model.priors.get(bound.model.quadrature or "") is None
    for remaining in range(REFINEMENTS * may_refine, -1, -1):
        require_usable(method, bound, settings, list(options), device)
        if placed is None or method != "vb":  # which the trial layout suits as it is
            placed = bound.place(device, kept=kept, **_arrangement(method, bound, options))
        outcome, notes = in_best_mode(placed, partial(_attempt, method, settings, options))
        integral, too_coarse = check_quadrature(placed, outcome.posterior)
        if not (too_coarse and remaining):
            break
        bound, placed = refined(bound), None
    assert placed is not None

    problems = (*outcome.problems, *too_coarse, *check_process(bound, outcome.posterior))
    asked = settings._replace(progress=None)._asdict() | options
    recorded = {k: v for k, v in asked.items() if isinstance(v, str | int | float | np.number)}
    if callable(options.get("guide")):
        recorded["guide"] = options["guide"].__name__  # a refit then refuses it, by name
    platform = placed.devices[0].platform + (
        f" x {len(placed.devices)}" if placed.devices[1:] else ""
    )
    gives, checks = METHODS[method].gives, outcome.checks | integral
    run = Run(method, gives, because, platform, recorded, checks, problems, (*notes,))
    return placed, _named(placed, outcome.posterior), outcome.probabilities[0], run


def _arrangement(method: str, bound: BoundModel, options: dict[str, Any]) -> dict[str, Any]:
    batch_size = options.get("batch_size")
    if batch_size is not None:
        require_whole("batch_size", batch_size, 1)
    elif bound.structure.exchangeable:
        batch_size = METHODS[method].batch_size
    chosen = METHODS[method]
    # Integrating sites out takes differences of large numbers.
    collapses = method == "gibbs" and bool(bound.structure.pooled_plates)
    precise = chosen.precise or (collapses and len(bound.data) > FLOAT32_COUNTS)
    return {"precise": precise, "merge_below": chosen.merge_below, "batch_size": batch_size}


def _attempt(
    method: str, settings: Settings, options: dict[str, Any], placed: PlacedModel
) -> Outcome:
    """One run of the method, with its chains' class probabilities pooled."""
    placed.problem  # noqa: B018  (placed once, before any threads want it)
    posterior, by_chain, checks, problems = METHODS[method].run(placed, settings, **options)
    probabilities = by_chain.mean(axis=0, keepdims=True) if len(by_chain) > 1 else by_chain
    if not np.isfinite(probabilities).all():
        raise AlmaError(
            f"{placed.bound.model.name} gave class probabilities that are not finite. Check the "
            "model for logarithms of negative numbers, and its priors for extreme values."
        )
    if METHODS[method].gives != "exact" and not posterior.dirichlet_draws:
        posterior = replace(posterior, values=aligned(placed.bound, posterior.values))
    return Outcome(posterior, probabilities, checks, problems)


def _named(placed: PlacedModel, posterior: Posterior) -> Posterior:
    """With its dimensions' names, and the deterministic sites beside the draws."""
    model, structure = placed.bound.model, placed.bound.structure
    values = {site.name: posterior.values[site.name] for site in structure.latent}
    if structure.derived and not posterior.dirichlet_draws:
        derived = at_each_draw(placed, derived_values, posterior.flat())
        values |= {k: v.reshape(*posterior.shape, *v.shape[1:]) for k, v in derived.items()}
    dims = {name: axes for name, axes in dimensions(model, structure).items() if name in values}
    return replace(posterior, values=values, dims=dims, coords=dict(model.coords))
