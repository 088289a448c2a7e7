"""The best sets of classes: the best labels for whether each class applies."""

from typing import Any

from alma_models.data.consensus import TIE_MARGIN, Consensus
from alma_models.data.label_sets import LabelSets
from alma_models.decisions.best import best_labels


def best_sets(data: LabelSets, coder_groups: Any = None) -> Consensus:
    """As `best_labels`, with a probability for each class."""
    found = best_labels(data.modelled, coder_groups)
    tables = data.answer_tables(found.probabilities["present"].to_numpy(), TIE_MARGIN)
    return Consensus(*tables, found.coders.assign(labels=data.labels_per("coder")), found.method)
