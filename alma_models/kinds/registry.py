"""The kinds of data that the package knows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from alma_models.data.consensus import Consensus
from alma_models.kinds.base import D, Kind, refusal
from alma_models.kinds.classes.kind import ClassKind
from alma_models.kinds.label_sets.kind import LabelSetKind
from alma_models.kinds.mentions.kind import MentionKind
from alma_models.kinds.preferences.kind import BestWorstKind, ComparisonKind
from alma_models.kinds.ratings.kind import RatingKind
from alma_models.kinds.sequences.kind import SequenceKind

_BUILT_IN: list[Kind[Any]] = [  # the first that recognises a table reads it
    ClassKind(),
    BestWorstKind(),
    ComparisonKind(),
    LabelSetKind(),
    MentionKind(),
    RatingKind(),
    SequenceKind(),
]
KINDS = {kind.name: kind for kind in _BUILT_IN}
DEFAULT_KIND = _BUILT_IN[0].name  # of a table that shows no other, and of the oldest saved fits


@contextmanager
def registered(kind: Kind[Any]) -> Iterator[None]:
    """Know one more kind for a while."""
    KINDS[kind.name] = kind
    try:
        yield
    finally:
        del KINDS[kind.name]


def kind_named(name: str, needed_by: str = "This") -> Kind[Any]:
    if name not in KINDS:
        raise refusal(needed_by, name, list(KINDS))
    return KINDS[name]


def kind_of(data: D) -> Kind[D]:
    return kind_named(data.kind)


def require_kind(verb: str, name: str, offers: Callable[[Kind[Any]], object]) -> None:
    """Refuse a verb to a kind that does not offer it, and name those that do."""
    if not offers(kind_named(name, verb)):
        raise refusal(verb, name, [other for other, kind in KINDS.items() if offers(kind)])


def rules_for(name: str) -> dict[str, Callable[..., Consensus]]:
    """The rules for a kind of data, by name."""
    require_kind("A rule", name, lambda kind: kind.rules)
    return {rule.__name__: rule for rule in KINDS[name].rules}


def kinds_of_rule(rule: str) -> list[str]:
    """The kinds of data that have a rule of this name."""
    return [name for name, kind in KINDS.items() if rule in (own.__name__ for own in kind.rules)]
