"""What the kinds' scores share: which items count, and precision, recall and F1."""

from typing import Any

import numpy as np
import pandas as pd

from alma_models.data.base import ItemLabels
from alma_models.data.names import locate
from alma_models.errors import AlmaError, warn
from alma_models.text import counted


def scored_items(
    result: Any, items: pd.Index, data: ItemLabels, noun: str = "item"
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each item is scored, and its place among the result's `items`, or -1.

    Known answers earn nothing.
    """
    if not (has_gold := data.answered("gold")).any():
        raise AlmaError("The data have no gold answers to score against. Read them with gold=.")
    row = locate(data.items, items)
    if absent := int((has_gold & (row < 0)).sum()):
        warn(f"Not scored: {counted(absent, noun)} with gold that the result lacks.")
    scored = has_gold & (row >= 0) & ~data.answered("known")
    if isinstance(fitted := getattr(result, "data", None), ItemLabels):
        scored &= ~fitted.answered("known")[row]
    if not scored.any():
        raise AlmaError(
            f"No {noun} can be scored: each one with gold is absent from the result or was a known "
            "answer. Score against the data that the result was made from."
        )
    return scored, row


def measures(hits: Any, chosen: Any, true: Any) -> dict[str, Any]:
    """From counts. A measure of nothing is NaN."""
    with np.errstate(invalid="ignore"):
        return {"precision": hits / chosen, "recall": hits / true, "f1": 2 * hits / (chosen + true)}


def with_f1(precision: Any, recall: Any) -> dict[str, Any]:
    """Where both are 0, so is their harmonic mean."""
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-300)
    return {"precision": precision, "recall": recall, "f1": f1}
