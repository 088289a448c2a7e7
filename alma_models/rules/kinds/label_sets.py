"""The rule for sets of classes."""

from alma_models.data.consensus import ROUNDING, Consensus, labels_given
from alma_models.data.label_sets import LabelSets
from alma_models.rules import voting


def majority(data: LabelSets) -> Consensus:
    """The classes that more than half of an item's sets have."""
    present = voting.majority(data.modelled).probabilities["present"].to_numpy()
    return Consensus(*data.answer_tables(present, ROUNDING), labels_given(data), "majority")


RULES = [majority]
