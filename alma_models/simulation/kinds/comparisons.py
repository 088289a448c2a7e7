"""Simulated comparisons."""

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
