"""The vote on mentions."""

from alma_models.data import Consensus
from alma_models.data.consensus import ROUNDING, labels_given
from alma_models.data.entities import mention_tables
from alma_models.data.mentions import Mentions


def majority(data: Mentions) -> Consensus:
    """The reading with the most votes."""
    candidates = data.modelled
    shares = candidates.votes_for() / candidates.labels_per_item().clip(1)
    tables = mention_tables(data, shares, ROUNDING)
    return Consensus(tables["labels"], tables["probabilities"], labels_given(data), "majority")


RULES = [majority]
