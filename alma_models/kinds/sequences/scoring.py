"""Scoring spans against gold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alma_models.data.base import NO_ANSWER
from alma_models.data.classes import match_classes
from alma_models.data.names import locate
from alma_models.data.sequences import Sequences
from alma_models.data.span_tables import coder_spans
from alma_models.data.tags import OUTSIDE, Spans, spans_in, tag_names, tags_of, type_names, type_of
from alma_models.errors import AlmaError, warn
from alma_models.scoring.matching import with_f1
from alma_models.text import counted


@dataclass(frozen=True, eq=False, repr=False)
class SpanScore:
    """How a result's spans compare with gold, over the sequences that have it throughout.

    Attributes
    ----------
    precision, recall, f1 : float
        Strict: a span counts if its start, end and type are all right.
    relaxed_precision, relaxed_recall, relaxed_f1 : float
        A span counts by the share of its tokens that the other side gives the same type.
    accuracy : float
        The share of tokens with the right tag.
    sequences : int
    classes : pandas.DataFrame
        The same measures by type of span, with the number of gold `spans`.
    coders : pandas.DataFrame
        The strict ones by coder, on the sequences that each tagged.
    """

    precision: float
    recall: float
    f1: float
    relaxed_precision: float
    relaxed_recall: float
    relaxed_f1: float
    accuracy: float
    sequences: int
    classes: pd.DataFrame
    coders: pd.DataFrame

    def __repr__(self) -> str:
        return (
            f"Against {counted(int(self.classes['spans'].sum()), 'gold span')}: strict F1 "
            f"{self.f1:.3f} (precision {self.precision:.3f}, recall {self.recall:.3f}), "
            f"relaxed F1 {self.relaxed_f1:.3f}"
        )


def score(result: Any, data: Sequences) -> SpanScore:
    tags, types, scored = _beside_gold(result, data)
    gold, found = (spans_in(each * scored, data.opens) for each in (data.codes.gold, tags))
    size, kinds = len(tags), len(types)
    exact = np.bincount(found.type, _among(found, gold), kinds)
    totals = np.stack(
        [
            np.bincount(gold.type, minlength=kinds),
            np.bincount(found.type, minlength=kinds),
            exact,
            np.bincount(gold.type, _overlap(gold, found, size), kinds),
            np.bincount(found.type, _overlap(found, gold, size), kinds),
        ]
    )
    by_type = pd.DataFrame({"spans": totals[0].astype(int), **_measures(*totals)}, types)
    return SpanScore(
        **{name: float(value) for name, value in _measures(*totals.sum(axis=1)).items()},
        accuracy=float((tags_of(found, size) == tags_of(gold, size))[scored].mean()),
        sequences=int((scored & data.opens).sum()),
        classes=by_type.rename_axis("type"),
        coders=_by_coder(data, gold, scored),
    )


def _beside_gold(result: Any, data: Sequences) -> tuple[np.ndarray, pd.Index, np.ndarray]:
    """The result's tags of these tokens, the types of both, and which tokens can be scored."""
    if (data.codes.gold == NO_ANSWER).all():
        raise AlmaError("The data have no gold tags to score against. Read them with gold=.")
    if getattr(result, "spans", None) is None:
        raise AlmaError("This result is not of sequences. Score it against the data it came from.")
    theirs = type_names(result.probabilities.columns)
    types = data.types.append(theirs[match_classes(theirs, data.types) < 0])
    row = locate(data.items, result.labels.index)
    tags = match_classes(result.probabilities.columns, tag_names(types))[
        result.probabilities.columns.get_indexer(result.labels["label"])
    ]
    known = data.codes.known != NO_ANSWER
    if hasattr(result, "data"):
        known = known | (result.data.codes.known[row] != NO_ANSWER)

    def throughout(holds: np.ndarray) -> np.ndarray:
        return np.logical_and.reduceat(holds, data.item_edges[:-1])

    has_gold = throughout(data.codes.gold != NO_ANSWER)
    if absent := int((has_gold & ~throughout(row >= 0)).sum()):
        warn(f"Not scored: {counted(absent, 'sequence')} with gold that the result lacks.")
    scored = has_gold & throughout(row >= 0) & throughout(~known)
    if not scored.any():
        raise AlmaError(
            "No sequence can be scored: each lacks gold for some token, had known answers, or is "
            "absent from the result. Score against the data that the result was made from."
        )
    return np.where(row >= 0, tags[row], OUTSIDE), types, scored.repeat(np.diff(data.item_edges))


def _among(spans: Spans, others: Spans) -> np.ndarray:
    return pd.MultiIndex.from_arrays(spans).isin(pd.MultiIndex.from_arrays(others))


def _overlap(spans: Spans, others: Spans, size: int) -> np.ndarray:
    """The share of each span's tokens that lie in one of the others of its type."""
    agree = np.append(0, (type_of(tags_of(spans, size)) == type_of(tags_of(others, size))).cumsum())
    return (agree[spans.stop] - agree[spans.start]) / (spans.stop - spans.start)


def _measures(gold: Any, found: Any, exact: Any, *partial: Any) -> dict[str, Any]:
    """From the numbers of spans and of exact matches, and each side's partial ones."""
    gold, found = np.maximum(gold, 1), np.maximum(found, 1)
    relaxed = with_f1(partial[1] / found, partial[0] / gold)
    return with_f1(exact / found, exact / gold) | {f"relaxed_{k}": v for k, v in relaxed.items()}


def _by_coder(data: Sequences, gold: Spans, scored: np.ndarray) -> pd.DataFrame:
    codes, size = data.codes, len(data.coders)
    own, first = coder_spans(data)
    starts = np.isin(codes.item, gold.start)
    true = np.bincount(codes.coder[starts], minlength=size)
    found = np.bincount(codes.coder[first], scored[own.start], size)
    exact = np.bincount(codes.coder[first], _among(own, gold), size)
    measures = pd.DataFrame(_measures(true, found, exact, exact, exact), data.coders)
    strict = measures[["precision", "recall", "f1"]].where(pd.Series(true + found > 0, data.coders))
    return strict.assign(spans=true)[["spans", "precision", "recall", "f1"]]
