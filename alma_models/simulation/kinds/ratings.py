"""Simulated ratings."""

from dataclasses import replace

import numpy as np
import pandas as pd

from alma_models.data.features import Features
from alma_models.data.ratings import RatingCodes, Ratings, Ruler
from alma_models.errors import require_whole
from alma_models.models import Model
from alma_models.simulation.drawing import Drawn, deal, resampled


def like(data: Ratings) -> Ratings:
    return data.modelled


def blank(
    model: Model,
    items: int,
    coders: int,
    per_item: int | None,
    rng: np.random.Generator,
    *,
    features: int = 5,
) -> Ratings:
    """`features` is how many standard normal ones an item has, for a model that needs them."""
    require_whole("features", features, 1)
    chosen = deal(items, coders, per_item, rng)
    item, none = np.arange(items, dtype=np.int32).repeat(chosen.shape[1]), np.full(items, np.nan)
    described = None
    if model.features:
        values = rng.standard_normal((items, features), np.float32)
        described = Features(values, None, pd.RangeIndex(features))
    return Ratings(
        items=pd.RangeIndex(items, name="item"),
        coders=pd.RangeIndex(coders, name="coder"),
        codes=RatingCodes(item, chosen.ravel(), np.zeros(len(item)), none, none),
        features=described,
        ruler=Ruler(),
    )


def anew(
    data: Ratings,
    model: Model,
    items: int | None,
    coders: int,
    per_item: int,
    rng: np.random.Generator,
) -> Ratings:
    source, features = resampled(data, items, rng)
    new = blank(model, len(source), coders, per_item, rng)
    return replace(new, features=features, ruler=data.ruler)


def filled(data: Ratings, drawn: Drawn, rng: np.random.Generator) -> Ratings:
    assert data.ruler is not None
    order = np.lexsort((drawn.labels, data.codes.coder, data.codes.item))
    label, gold, known = map(
        data.ruler.restored, (drawn.labels[order], drawn.truth, data.codes.known)
    )
    return replace(data, codes=data.codes._replace(label=label, gold=gold, known=known), ruler=None)
