"""`simulate`: data drawn from a model itself."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from alma_models import models
from alma_models.errors import require_options, require_whole
from alma_models.inference.problem import LABEL
from alma_models.inference.task import Subject
from alma_models.kinds import for_kind
from alma_models.results.record import Fit
from alma_models.simulation.drawing import draw


def simulate(
    model: models.ModelLike | Fit = models.DEFAULT,
    *,
    items: int = 500,
    coders: int = 20,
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
        Given a fit, the parameters are one of its draws and the design is that of its data.
    items, coders : int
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
        maker = for_kind("simulation.kinds", model.data.kind, "simulate")
        blank = maker.like(model.data)
        subject, draws = model._subject(blank), model._posterior.flat(1000)
        pick = rng.integers(len(next(iter(draws.values()))))
        given = {site.name: draws[site.name][pick] for site in subject.structure.latent} | given
    else:
        chosen = models.resolve(model)(**priors or {})
        maker = for_kind("simulation.kinds", kind or (*chosen.kinds, "classes")[0], "simulate")
        options |= {} if classes is None else {"classes": classes}
        require_options(f"simulate for {chosen.name}", options, maker.blank)
        require_whole("items", items, 1)
        require_whole("coders", coders, 1)
        blank = maker.blank(chosen, items, coders, labels_per_item, rng, **options)
        subject = Subject.of(chosen, blank)
    drawn = draw(subject, given, rng)
    sites = {name: value for name, value in drawn.sites.items() if name != LABEL}
    return replace(
        maker.filled(replace(blank, parameters=sites), drawn, rng),
        source=f"simulated from {subject.model.name} with seed {seed}",
        notices=(),
        dropped={},
    )
