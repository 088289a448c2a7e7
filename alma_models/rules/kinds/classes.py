"""The rules for class labels."""

from alma_models.rules.greedy import greedy_consensus
from alma_models.rules.voting import bias_difference, bias_ratio, majority

RULES = [majority, bias_difference, bias_ratio, greedy_consensus]
