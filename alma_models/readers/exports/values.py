"""One answer, as the tools write it: a class, several, spans of a text, or a side of a pair."""

from typing import Any, NamedTuple

from alma_models.errors import AlmaError
from alma_models.readers.cells import structure, text
from alma_models.text import listed


class Spans(NamedTuple):
    """(start, end, class) in characters, with the end excluded."""

    marks: list[tuple[int, int, str]]


class Side(NamedTuple):
    """first, second or tie."""

    chosen: str


Value = str | list[str] | Spans | Side | None

_SIDES = {"left": "first", "right": "second", "none": ""}
_ONE_KEY = ("choices", "labels", "label", "choice", "rating", "number", "taxonomy", "text")


def value_of(cell: Any) -> Value:
    """None is no answer, and an empty list is an answer that marks nothing."""
    found = structure(cell)
    if isinstance(found, dict):
        return _from_object(found)
    if not isinstance(found, list):
        return text(found).strip() or None
    if not any(isinstance(part, list | dict) for part in found):
        return [text(part) for part in found]
    parts = [_from_part(part) for part in found]
    if all(isinstance(part, Spans) for part in parts):
        return Spans([mark for part in parts if isinstance(part, Spans) for mark in part.marks])
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, str) for part in parts):
        return list(map(str, parts))
    raise AlmaError(
        "One annotation answers the question several times, as for regions of an image. "
        "Choose a question about the whole item with label=."
    )


def _from_part(part: Any) -> Value:
    if isinstance(part, list) and len(part) == 3:
        return Spans([(int(part[0]), int(part[1]), text(part[2]))])
    return _from_object(part)


def _from_object(found: dict[str, Any]) -> Value:
    start, end = (found.get(key, found.get(f"{key}_offset")) for key in ("start", "end"))
    if "selected" in found:
        return Side(_SIDES[found["selected"]]) if found["selected"] else None
    if text(start).isdecimal() and text(end).isdecimal() and "startOffset" not in found:
        if "channel" not in found and (named := found.keys() & {"labels", "label", "choices"}):
            classes = found[named.pop()]
            classes = classes if isinstance(classes, list) else [classes]
            return Spans([(int(text(start)), int(text(end)), text(name)) for name in classes])
    elif not found.keys() & {"start", "x", "points", "rank"}:
        for key in (key for key in _ONE_KEY if key in found):
            if key == "taxonomy":
                return [" > ".join(path) for path in found[key]]
            return (
                value_of(found[key]) if isinstance(found[key], list) else text(found[key]) or None
            )
    raise AlmaError(
        f"The answers have {listed(found, 8)}, so they are not classes, ratings, pairs or spans "
        "of plain text. Choose another question with label=."
    )
