"""The rules for class labels, token by token, with a consensus that is a legal sequence."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from alma_models.data import Consensus
from alma_models.data.consensus import ROUNDING
from alma_models.data.sequences import Sequences
from alma_models.data.span_tables import sequence_tables
from alma_models.rules.kinds import classes


def _legal(rule: Callable[..., Consensus]) -> Callable[..., Consensus]:
    @functools.wraps(rule)
    def by_token(data: Sequences, **options: Any) -> Consensus:
        result = rule(data, **options)
        voted = result.probabilities.to_numpy() * (data.labels_per_item() > 0)[:, None]
        return replace(result, **sequence_tables(data, voted, ROUNDING))

    return by_token


RULES = [_legal(rule) for rule in classes.RULES]
