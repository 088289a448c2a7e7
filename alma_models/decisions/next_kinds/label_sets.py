"""The next sets of classes."""

from typing import Any

import numpy as np

from alma_models.data.label_sets import LabelSets
from alma_models.decisions.aggregation import aggregate
from alma_models.decisions.next import NextLabels
from alma_models.decisions.next_coders import Pool
from alma_models.decisions.next_kinds.classes import by_questions


def suggest(data: LabelSets, fit: Any, pool: Pool, top: int | None, seed: int) -> NextLabels:
    present = (aggregate(data) if fit is None else fit).probabilities.to_numpy()
    belief = np.stack([1 - present, present], axis=-1)
    return by_questions(data, data.modelled, belief, fit, pool, top)
