"""Sets of classes simulated from a fit."""

from dataclasses import replace

import numpy as np
import pandas as pd

from alma_models.data import NO_ANSWER
from alma_models.data.label_sets import LabelSets, SetCodes
from alma_models.models import Model
from alma_models.simulation.drawing import Drawn, deal, resampled


def like(data: LabelSets) -> LabelSets:
    return data


def anew(
    data: LabelSets,
    model: Model,
    items: int | None,
    coders: int,
    per_item: int,
    rng: np.random.Generator,
) -> LabelSets:
    source, features = resampled(data, items, rng)
    chosen = deal(len(source), coders, per_item, rng)
    item = np.arange(len(source), dtype=np.int32).repeat(per_item)
    none = np.full((len(source), len(data.classes)), NO_ANSWER, np.int8)
    codes = SetCodes(item, chosen.ravel(), 0 * none[item], none, none)
    names = pd.RangeIndex(len(source), name="item"), pd.RangeIndex(coders, name="coder")
    return replace(data, items=names[0], coders=names[1], codes=codes, features=features)


def filled(data: LabelSets, drawn: Drawn, rng: np.random.Generator) -> LabelSets:
    codes, asked = data.codes, data.modelled.codes
    by_class = np.argsort(asked.group[asked.item], kind="stable")
    label = drawn.labels[by_class].reshape(len(data.classes), -1).T.astype(np.int8)
    order = np.lexsort((*label.T[::-1], codes.coder, codes.item))
    gold = drawn.truth.reshape(codes.gold.shape).astype(np.int8)
    return replace(data, codes=codes._replace(label=label[order], gold=gold))
