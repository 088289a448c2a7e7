"""Votes and other rules. They need no posterior and never import JAX."""

from collections.abc import Callable

from alma_models.data import Consensus
from alma_models.kinds import for_kind, kinds_in


def rules_for(kind: str) -> dict[str, Callable[..., Consensus]]:
    """The rules for a kind of data, by name."""
    return {rule.__name__: rule for rule in for_kind("rules.kinds", kind, "A rule").RULES}


def kinds_of_rule(name: str) -> list[str]:
    """The kinds of data that have a rule of this name."""
    return [kind for kind in kinds_in("rules.kinds") if name in rules_for(kind)]
