"""Simulated comparisons."""

from dataclasses import replace

import numpy as np

from alma_models.data.comparisons import Comparisons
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
    ties: bool = False,
    features: int = 2,
) -> Comparisons:
    return Comparisons(**design(model, items, coders, per_item, 2, features, rng), ties=bool(ties))


def anew(
    data: Comparisons,
    model: Model,
    items: int | None,
    coders: int,
    per_item: int,
    rng: np.random.Generator,
) -> Comparisons:
    new = blank(model, len(data.items), coders, per_item, rng, ties=data.ties)
    return replace(new, items=data.items, features=data.features)
