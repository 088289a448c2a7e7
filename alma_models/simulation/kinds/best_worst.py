"""Simulated best-worst choices."""

from dataclasses import replace

import numpy as np

from alma_models.data.best_worst import BestWorst
from alma_models.errors import require_whole
from alma_models.models import Model
from alma_models.simulation.choices import design
from alma_models.simulation.choices import filled as filled
from alma_models.simulation.choices import like as like


def blank(
    model: Model,
    items: int,
    coders: int,
    per_item: int | None,
    rng: np.random.Generator,
    *,
    shown: int = 4,
) -> BestWorst:
    require_whole("shown", shown, 2)
    record = design(model, items, coders, per_item, shown, 1, rng)
    label = np.tile(np.arange(2, dtype=np.int32), (len(record["codes"].coder), 1))
    return BestWorst(**record | {"codes": record["codes"]._replace(label=label)})


def anew(
    data: BestWorst,
    model: Model,
    items: int | None,
    coders: int,
    per_item: int,
    rng: np.random.Generator,
) -> BestWorst:
    new = blank(model, len(data.items), coders, per_item, rng, shown=data.places)
    return replace(new, items=data.items, features=data.features)
