"""Names and settings as JSON that gives back the same types, without pickle."""

import datetime
import decimal
import uuid
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from alma_models.errors import warn

# Subclasses come before their parents.
_AS_TEXT: dict[str, tuple[type, Callable[[str], Any]]] = {
    "timestamp": (datetime.datetime, pd.Timestamp),
    "date": (datetime.date, datetime.date.fromisoformat),
    "timedelta": (datetime.timedelta, pd.Timedelta),
    "decimal": (decimal.Decimal, decimal.Decimal),
    "uuid": (uuid.UUID, uuid.UUID),
}


def encode(value: Any) -> Any:
    """A value that `json` can write. Every JSON object in it is a tagged value."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [encode(entry) for entry in value]
    if isinstance(value, tuple):
        return {"tuple": encode(list(value))}
    if isinstance(value, Mapping):
        return {"dict": [[encode(key), encode(entry)] for key, entry in value.items()]}
    if isinstance(value, pd.MultiIndex):
        return {"levels": encode([value.get_level_values(n) for n in range(value.nlevels)])}
    if isinstance(value, pd.Index):
        return {"index": [encode(value.name), str(value.dtype), encode(value.tolist())]}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    for tag, (kind, _) in _AS_TEXT.items():
        if isinstance(value, kind):
            return {tag: str(value)}
    warn(f"Values of type {type(value).__name__} are saved as text.")
    return str(value)


def decode(value: Any) -> Any:
    """The reverse of `encode`."""
    if isinstance(value, list):
        return [decode(entry) for entry in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    content = decode(content)
    match tag:
        case "tuple":
            return tuple(content)
        case "dict":
            return dict(content)
        case "bytes":
            return bytes.fromhex(content)
        case "levels":
            return pd.MultiIndex.from_arrays(content)
        case "index":
            name, dtype, names = content
            return pd.Index(names, dtype=dtype, name=name, tupleize_cols=False)
    return _AS_TEXT[tag][1](content)
