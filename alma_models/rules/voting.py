"""The plain vote, and the votes that correct for bias (Endriss & Fernández 2013)."""

import numpy as np

from alma_models.data import Annotations, Consensus
from alma_models.data.consensus import ROUNDING, answer_tables, labels_given
from alma_models.errors import AlmaError


def majority(data: Annotations) -> Consensus:
    """The class with the most votes."""
    return _elect(data, None, "majority")


def bias_difference(data: Annotations) -> Consensus:
    """A vote counts 1 + (everyone's frequency of its class) - (its coder's frequency)."""
    overall, own = _frequencies(data)
    return _elect(data, 1 + overall - own, "bias_difference")


def bias_ratio(data: Annotations) -> Consensus:
    """A vote counts (everyone's frequency of its class) / (its coder's frequency)."""
    overall, own = _frequencies(data)
    return _elect(data, overall / own, "bias_ratio")


def require_coders(data: Annotations) -> None:
    """Refuse vote counts, for a rule that weighs coders."""
    if data.anonymous:
        raise AlmaError("This rule weighs coders, and vote counts name none. Use 'majority'.")


def _frequencies(data: Annotations) -> tuple[np.ndarray, np.ndarray]:
    """For each label, the frequency of its class overall and among its coder's labels."""
    require_coders(data)
    usage, codes = data.usage(), data.codes
    overall = usage.sum(axis=0) / usage.sum()
    return overall[codes.label], usage[codes.coder, codes.label] / usage.sum(axis=1)[codes.coder]


def _elect(data: Annotations, weights: np.ndarray | None, rule: str) -> Consensus:
    return Consensus(*answer_tables(data, data.votes(weights), ROUNDING), labels_given(data), rule)
