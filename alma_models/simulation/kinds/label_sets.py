"""Sets of classes simulated from a fit."""

from dataclasses import replace

import numpy as np

from alma_models.data.label_sets import LabelSets
from alma_models.simulation.drawing import Drawn


def like(data: LabelSets) -> LabelSets:
    return data


def filled(data: LabelSets, drawn: Drawn, rng: np.random.Generator) -> LabelSets:
    codes, asked = data.codes, data.modelled.codes
    by_class = np.argsort(asked.group[asked.item], kind="stable")
    label = drawn.labels[by_class].reshape(len(data.classes), -1).T.astype(np.int8)
    order = np.lexsort((*label.T[::-1], codes.coder, codes.item))
    gold = drawn.truth.reshape(codes.gold.shape).astype(np.int8)
    return replace(data, codes=codes._replace(label=label[order], gold=gold))
