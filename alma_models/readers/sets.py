"""Reading a cell as a set of names: a list, or text with separators."""

import ast
import json
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from alma_models.data.classes import class_key
from alma_models.errors import AlmaError
from alma_models.text import listed

LISTS = (list, tuple, set, frozenset, np.ndarray)
SEPARATORS = "|;,"
_BRACKETS = ("[]", "{}", "()")


def as_sets(
    cells: Iterable[Any], separator: str | None, classes: Sequence[Hashable], absent: set[Any]
) -> list[tuple[Hashable, ...] | None]:
    """Each cell's names, or None where it is None, NaN or among the `absent` class keys."""
    whole, parsed = set(map(class_key, classes)), {}

    def names(cell: Any) -> tuple[Hashable, ...] | None:
        if isinstance(cell, LISTS):
            return _checked(cell.tolist() if isinstance(cell, np.ndarray) else cell)
        if pd.isna(cell) or class_key(_checked([cell])[0]) in absent - whole:
            return None
        if not isinstance(cell, str) or class_key(cell) in whole:
            return (cell,)
        if cell not in parsed:
            parsed[cell] = _split(cell.strip(), separator)
        return parsed[cell]

    return [names(cell) for cell in cells]


def find_separator(
    cells: Iterable[Any], classes: Sequence[Hashable], notices: list[str]
) -> str | None:
    """The first of the usual separators that some cell has."""
    whole = set(map(class_key, classes))
    texts = sorted({cell.strip() for cell in cells if isinstance(cell, str)})
    texts = [text for text in texts if not _bracketed(text) and class_key(text) not in whole]
    for separator in SEPARATORS:
        if example := next((text for text in texts if separator in text), None):
            notices.append(
                f"Split cells such as {listed([example])} at {separator!r}. "
                "If that is part of a name, set separator=."
            )
            return separator
    return None


def _bracketed(text: str) -> bool:
    return text[:1] + text[-1:] in _BRACKETS


def _split(text: str, separator: str | None) -> tuple[Hashable, ...]:
    if _bracketed(text):
        for parse in (json.loads, ast.literal_eval):
            try:
                value = parse(text)
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
            if isinstance(value, list | tuple | set):
                return _checked(value)
        if text[0] != "(" or not text[1:-1].strip():  # "(none)" may be a name
            text = text[1:-1]
            separator = separator if separator and separator in text else ","
    parts = text.split(separator) if separator else [text]
    return tuple(part.strip() for part in parts if part.strip())


def _checked(names: Iterable[Any]) -> tuple[Hashable, ...]:
    for name in names:
        if isinstance(name, LISTS) or not isinstance(name, Hashable):
            raise AlmaError(
                f"A label set holds {listed([name])}, which cannot be a class. "
                "Give each cell a flat list of texts or numbers."
            )
    return tuple(names)
