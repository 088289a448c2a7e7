"""Parsing JSON so that numbers stay as written and no key is lost."""

import json
import re
from collections import Counter
from typing import Any

import numpy as np

from alma_models.errors import AlmaError
from alma_models.readers import limits
from alma_models.text import listed

_NOT_BRACKETS = re.compile(r'(?:"(?:[^"\\]++|\\.?)*+"?|[^"\[\]{}]++)++', re.DOTALL)
_BETWEEN_VALUES = re.compile(r"(?:[\s,\ufeff]++|(?://|#)[^\r\n]*+)*+")
_ESCAPES = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)


def parse_json(name: str, text: str) -> Any:
    """The one value in a text."""
    values = parse_values(name, text)
    if len(values) != 1:
        raise AlmaError(f"{name} is not one JSON value. Export it again.")
    return values[0]


def parse_values(name: str, text: str) -> list[Any]:
    """Every value in a text: one for JSON, and one a line for JSON Lines."""
    _require_shallow(name, text)
    if "\\ud" in text or "\\uD" in text:  # half an emoji, left by a cut, cannot be written out
        text = _ESCAPES.sub(lambda found: r"\ufffd" if found[1] else found[0], text)
    values, place = [], after_comments(text)
    try:
        while place < len(text):
            value, place = _DECODER.raw_decode(text, place)
            values.append(value)
            place = after_comments(text, place)
    except json.JSONDecodeError as error:
        before = text[max(0, error.pos - 200) : error.pos + 1]
        cause = "a comma after the last entry" if re.search(r",\s*[\]}]$", before) else error.msg
        raise AlmaError(
            f"{name} is not valid JSON at line {error.lineno}, column {error.colno} ({cause}). "
            "Correct it there, or export it again if it was cut short."
        ) from error
    except KeyError as error:
        raise AlmaError(
            f"{name} has the key {listed(error.args)} twice in one object, so a value would "
            "be lost. Remove one, or save the labels as a table with a row for each."
        ) from error
    return values


def after_comments(text: str, place: int = 0) -> int:
    """Where the next value starts."""
    found = _BETWEEN_VALUES.match(text, place)
    return found.end() if found else place


def _require_shallow(name: str, text: str) -> None:
    if text.count("[") + text.count("{") <= limits.MOST_DEPTH:
        return
    brackets = np.frombuffer(_NOT_BRACKETS.sub("", text).encode(), np.uint8)
    depth = np.where(np.isin(brackets, list(b"[{")), 1, -1).cumsum()
    if depth.max(initial=0) > limits.MOST_DEPTH:
        raise AlmaError(
            f"{name} is nested past the limit of {limits.MOST_DEPTH} levels, "
            "which no export comes near. Check that it is the right file."
        )


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise KeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return found


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object,
    parse_int=str,
    parse_float=str,
    parse_constant=lambda word: None if word == "NaN" else word,
    strict=False,
)
