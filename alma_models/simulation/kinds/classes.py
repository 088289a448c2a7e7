"""Simulated class labels."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np
import pandas as pd

from alma_models.data import NO_ANSWER, Annotations, Codes
from alma_models.data.classes import declared_classes
from alma_models.data.expansion import expanded
from alma_models.errors import require_whole
from alma_models.models import Model
from alma_models.simulation.drawing import Drawn, deal, random_features, resampled

like = expanded


def blank(
    model: Model,
    items: int,
    coders: int,
    per_item: int | None,
    rng: np.random.Generator,
    *,
    classes: int | Sequence[Hashable] = 2,
) -> Annotations:
    chosen = deal(items, coders, per_item, rng)
    if isinstance(classes, Integral):
        require_whole("classes", classes, 2)
        classes = range(int(classes))
    item = np.repeat(np.arange(items, dtype=np.int32), chosen.shape[1])
    none, once = np.full(items, NO_ANSWER, np.int32), np.ones(items, np.int64)
    return Annotations(
        items=pd.RangeIndex(items, name="item"),
        coders=pd.RangeIndex(coders, name="coder"),
        classes=declared_classes(classes),  # type: ignore[arg-type]
        codes=Codes(item, chosen.ravel(), 0 * item, none, none, once, 0 * none),
        features=random_features(items, rng) if model.features else None,
    )


def anew(
    data: Annotations,
    model: Model,
    items: int | None,
    coders: int,
    per_item: int,
    rng: np.random.Generator,
) -> Annotations:
    source, features = resampled(data, items, rng)
    new = blank(model, len(source), coders, per_item, rng, classes=len(data.classes))
    codes = new.codes._replace(group=data.codes.group[source])
    return replace(new, classes=data.classes, groups=data.groups, codes=codes, features=features)


def filled(data: Annotations, drawn: Drawn, rng: np.random.Generator) -> Annotations:
    order = np.lexsort((drawn.labels, data.codes.coder, data.codes.item))
    label, gold = drawn.labels[order].astype("i4"), drawn.truth.astype("i4")
    return replace(data, codes=data.codes._replace(label=label, gold=gold))
