"""Showing random sets of items to random coders."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from alma_models.data.choices import NOTHING, ChoiceCodes, Choices
from alma_models.data.features import Features
from alma_models.errors import AlmaError, require_whole
from alma_models.models import Model
from alma_models.simulation.drawing import Drawn

APPEARANCES = 20  # of each item, by default

Record = TypeVar("Record", bound=Choices)


def design(
    model: Model,
    items: int,
    coders: int,
    per_item: int | None,
    places: int,
    features: int,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """The fields of a record in which each item is shown about `per_item` times."""
    per_item = APPEARANCES if per_item is None else per_item
    require_whole("labels_per_item", per_item, 1)
    require_whole("features", features, 1)
    if items < places:
        raise AlmaError(f"Showing {places} items at once needs at least {places}, not {items}.")
    # Each round shuffles the items into sets, and its last set wraps round to its first items.
    seats = np.arange(-(-items // places) * places) % items
    rounds = rng.permuted(np.tile(np.arange(items, dtype=np.int32), (per_item, 1)), axis=1)
    shown = rounds[:, seats].reshape(-1, places)
    coder = rng.permutation(np.arange(len(shown), dtype=np.int32) % coders)
    label = np.zeros_like(coder)
    described = rng.standard_normal((items, features), np.float32)
    return {
        "items": pd.RangeIndex(items, name="item"),
        "coders": pd.RangeIndex(coders, name="coder"),
        "codes": ChoiceCodes(shown, coder, label, label + NOTHING, np.full(items, np.nan)),
        "features": Features(described, None, pd.RangeIndex(features)) if model.features else None,
    }


def like(data: Record) -> Record:
    return data


def filled(data: Record, drawn: Drawn, rng: np.random.Generator) -> Record:
    codes = data.codes._replace(
        label=np.where(data.codes.label == NOTHING, NOTHING, drawn.labels).astype(np.int32),
        gold=np.full_like(data.codes.gold, NOTHING),
        gold_utility=drawn.sites["utility"].astype(float),
    )
    return replace(data, codes=codes.in_order())
