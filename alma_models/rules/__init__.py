"""Votes and other rules. They need no posterior and never import JAX."""

from collections.abc import Callable

from alma_models.data import Consensus
from alma_models.rules.greedy import greedy_consensus
from alma_models.rules.voting import bias_difference, bias_ratio, majority

RULES: dict[str, Callable[..., Consensus]] = {
    rule.__name__: rule for rule in (majority, bias_difference, bias_ratio, greedy_consensus)
}
