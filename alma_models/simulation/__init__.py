"""`simulate`: data drawn from a model itself."""

from collections.abc import Hashable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from alma_models import models
from alma_models.errors import AlmaError, gathering, require_options, require_whole
from alma_models.inference.binding import BoundModel
from alma_models.inference.ignoring import note_unused_by_model
from alma_models.inference.problem import Values
from alma_models.kinds import for_kind
from alma_models.results.record import Fit
from alma_models.simulation.drawing import Drawn, draw, simulated
from alma_models.simulation.from_fit import simulate_from
from alma_models.unused import not_used

ITEMS, CODERS = 500, 20


def simulate(
    model: models.ModelLike | Fit = models.DEFAULT,
    *,
    items: int | None = None,
    coders: int | None = None,
    labels_per_item: int | None = None,
    classes: int | Sequence[Hashable] | None = None,
    priors: Mapping[str, Any] | None = None,
    parameters: Mapping[str, ArrayLike] | None = None,
    kind: str | None = None,
    seed: int = 0,
    **options: Any,
) -> Any:
    """Draw parameters from the prior, then the truth and the labels from the model.

    The result's `gold` holds the truth, and its `parameters` the values that were drawn.

    Parameters
    ----------
    model : str, Model, function or Fit
        Given a fit, the parameters are one of its draws and the design is that of its data. With
        any of the next three, new items are dealt to its coders; the sizes left out stay the fit's.
    items, coders : int, optional
        By default 500 and 20. Fewer coders than a fit has are a random choice of them, and any more
        are copies of random ones.
    labels_per_item : int, optional
        Each item gets this many different coders, at random. By default 5, or all there are.
    classes : int or list, optional
        Their number, by default 2, or their names.
    priors : mapping, optional
        As for `fit`.
    parameters : mapping, optional
        Values to use instead of drawing them, by site.
    kind : str, optional
        For a model that takes several. By default its first.
    seed : int
    **options
        Those of the model's kind of data.
    """
    require_whole("seed", seed, 0)
    rng = np.random.default_rng(seed)
    given: dict[str, Any] = dict(parameters or {})
    if isinstance(model, Fit):
        not_used(
            "a fit already has its classes, its parameters and its kind of data",
            classes=classes is not None,
            priors=priors,
            kind=kind not in (None, model.data.kind),
            **dict.fromkeys(options, True),
        )
        sizes = {"items": items, "coders": coders, "labels_per_item": labels_per_item}
        name, result = model.model_name, simulate_from(model, given, rng, **sizes)
    else:
        chosen = models.resolve(model)(**priors or {})
        maker = for_kind("simulation.kinds", kind or (*chosen.kinds, "classes")[0], "simulate")
        options |= {} if classes is None else {"classes": classes}
        require_options(f"simulate for {chosen.name}", options, maker.blank)
        if np.ndim(options.get("length", 0)):
            unequal = items not in (None, len(options["length"]))
            not_used("length has an entry for each sequence", items=unequal)
        items, coders = ITEMS if items is None else items, CODERS if coders is None else coders
        require_whole("items", items, 1)
        require_whole("coders", coders, 1)
        blank = maker.blank(chosen, items, coders, labels_per_item, rng, **options)
        featureless = "features" in options and not chosen.features
        not_used(f"{chosen.name} has no place for them", features=featureless)
        bound, twin = BoundModel.of(chosen, blank), deepcopy(rng)
        drawn = draw(bound, given, rng)
        note_unused_by_model(bound, blank)
        if given:
            void = {k: _changes_nothing(k, bound, given, drawn, twin) for k in priors or {}}
            not_used("parameters= fixes all that such a prior would decide", **void)
        name, result = chosen.name, simulated(blank, drawn, rng)
    passed_over = {site: site not in result.parameters for site in given}
    not_used(f"simulated {result.kind} do not depend on such a parameter", **passed_over)
    return replace(result, source=f"simulated from {name} with seed {seed}", notices=(), dropped={})


def _changes_nothing(
    prior: str, bound: BoundModel, given: Values, drawn: Drawn, rng: np.random.Generator
) -> bool:
    """Whether the same random numbers give the same draw under this prior's default."""

    def same(first: Any, second: Any) -> bool:
        ours, theirs = jax.tree.leaves(first), jax.tree.leaves(second)
        return len(ours) == len(theirs) and all(map(np.array_equal, ours, theirs))

    model = bound.model
    usual = replace(model, settings={k: v for k, v in model.settings.items() if k != prior})
    try:
        with gathering():
            other = BoundModel.of(usual, bound.data)
        if same(other.priors, bound.priors):  # it only restates the default
            return False
        return same(draw(other, given, deepcopy(rng)), drawn)
    except AlmaError:
        return False
