"""Which items of a result can be scored, for data whose `gold` and `known` go by item."""

from typing import Any

import numpy as np

from alma_models.data.names import locate
from alma_models.errors import AlmaError, warn
from alma_models.text import counted


def scored_rows(result: Any, data: Any) -> tuple[np.ndarray, np.ndarray]:
    """Their positions in `data`, and in the result. Known answers earn nothing."""
    with_gold = locate(data.gold.index, data.items)
    if not len(with_gold):
        raise AlmaError("The data have no gold answers to score against. Read them with gold=.")
    names = data.items[with_gold]
    row = locate(names, result.labels.index)
    if absent := int((row < 0).sum()):
        warn(f"Not scored: {counted(absent, 'item')} with gold that the result lacks.")
    scored = row >= 0
    for source in (data, getattr(result, "data", data)):
        if hasattr(source, "known"):
            scored &= locate(names, source.known.index) < 0
    if not scored.any():
        raise AlmaError(
            "No item can be scored: each one with gold is absent from the result or was a known "
            "answer. Score against the data that the result was made from."
        )
    return with_gold[scored], row[scored]
