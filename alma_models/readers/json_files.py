"""JSON and JSON Lines into tables."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from alma_models.errors import AlmaError
from alma_models.readers import limits
from alma_models.readers.cells import any_column, tidy_name, verbatim_columns
from alma_models.readers.columns import roles_among
from alma_models.readers.json_text import after_comments, parse_values
from alma_models.readers.limits import require_within
from alma_models.readers.records import Log
from alma_models.text import listed

_OF_RECORD = re.compile(r"^_input_hash$|^fields$|\.responses$")  # an export of just one
_OPENING = re.compile(r'\{\s*(["\'}]|$)|\[\s*([\[{\]]|"[^"]*"\s*[,\]]|$)')


def is_json(content: bytes) -> bool:
    """By its first characters, since a header can start with a bracket too."""
    head = content[:10_000].decode(errors="ignore")
    return bool(_OPENING.match(head, after_comments(head)))


def read_json(name: str, content: bytes, log: Log) -> tuple[pd.DataFrame, str]:
    """A table with a row per record, or with the keys and values of nested objects."""
    require_within(name, len(content), limits.MOST_JSON_BYTES, "bytes of JSON")
    values = parse_values(name, content.decode())
    if all(isinstance(value, list) for value in values) and (
        len(values) == 1 or all(isinstance(row, dict) for value in values for row in value)
    ):
        values = [record for value in values for record in value]
    elif len(values) == 1:
        return _from_object(name, values[0], log)
    return _from_records(name, values), "table"


def _from_object(name: str, whole: dict[str, Any], log: Log) -> tuple[pd.DataFrame, str]:
    parts = list(whole.values())
    names_roles = len(roles_among(whole)) >= 2 and len(whole) < 100
    if {"columns", "data"} <= whole.keys() <= {"columns", "data", "index"}:  # pandas' "split"
        rows = whole["data"] if isinstance(whole["data"], list) else [None]
        return _from_records(name, [whole["columns"], *rows]), "table"
    if parts and all(isinstance(part, dict) for part in parts):
        if names_roles:  # a column under each key, as pandas writes by default
            rows = list(dict.fromkeys(row for part in parts for row in part))
            require_within(name, len(rows) * len(parts), limits.MOST_CELLS, "cells")
            return _table(name, {k: [*map(part.get, rows)] for k, part in whole.items()}), "table"
        if len(roles_among(parts[0]) & {"coder", "label"}) == 2:  # a record under each key
            return _from_records(name, [{"id": k} | part for k, part in whole.items()]), "table"
        triples = [(outer, *pair) for outer, part in whole.items() for pair in part.items()]
        return _from_records(name, [["outer", "inner", "label"], *triples]), "nested"
    lists = {key: part for key, part in whole.items() if isinstance(part, list)}
    if names_roles and len(lists) == len(whole) and len(set(map(len, parts))) == 1:
        return _table(name, whole), "table"
    if names_roles or {"annotations", "data"} <= whole.keys() or any(map(_OF_RECORD.search, whole)):
        return _from_records(name, [whole]), "table"
    records = [key for key, part in lists.items() if part and isinstance(part[0], dict)]
    if len(records) == 1:
        if len(whole) > 1:
            log.note(f"Read the records under {listed(records)} in {name}, and no other key.")
        return _from_records(name, whole[records[0]]), "table"
    if parts and not records and not any(isinstance(part, dict) for part in parts):
        return _table(name, {"item": list(whole), "label": parts}), "table"
    raise _unknown_structure(name)


def _from_records(name: str, records: Sequence[Any]) -> pd.DataFrame:
    """From objects, or from lists under a list of names."""
    if not records:
        raise AlmaError(f"{name} has no records. Export it again, with its annotations.")
    if all(isinstance(record, dict) for record in records):
        records = _unnested(records)
        keys = dict.fromkeys(key for record in records for key in record)
        require_within(name, len(keys), limits.MOST_COLUMNS, "columns")
        require_within(name, len(keys) * len(records), limits.MOST_CELLS, "cells")
        return _table(name, {key: [record.get(key) for record in records] for key in keys})
    header, *rows = records
    if all(isinstance(row, list | tuple) and len(row) == len(header) for row in records) and (
        all(isinstance(key, str) for key in header) and len(set(header)) == len(header)
    ):
        return _table(name, {key: [row[at] for row in rows] for at, key in enumerate(header)})
    raise _unknown_structure(name)


def _unnested(records: Sequence[dict[str, Any]]) -> Sequence[dict[str, Any]]:
    """A record per label, where each item's record lists its coders and their labels."""

    def lists_labels(part: Any) -> bool:
        first = part[0] if isinstance(part, list) and part else None
        return isinstance(first, dict) and {"coder", "label"} <= roles_among(first)

    keys = {key for record in records[:100] for key, part in record.items() if lists_labels(part)}
    if len(keys) != 1 or "coder" in roles_among(records[0]):
        return records
    (key,) = keys
    if not all(isinstance(record.get(key) or [], list) for record in records):
        return records
    inner = ((record, part) for record in records for part in record.get(key) or [{}])
    pairs = [({k: v for k, v in record.items() if k != key}, part) for record, part in inner]
    if not all(isinstance(part, dict) for _, part in pairs):
        return records
    # An item's own `label` is not a coder's, and a label's own `id` is not the item's.
    return [
        {f"item {k}" if k in part and k != "id" else k: v for k, v in outer.items()}
        | {"annotation_id" if k == "id" else k: v for k, v in part.items()}
        for outer, part in pairs
    ]


def _table(name: str, columns: Mapping[str, list[Any]]) -> pd.DataFrame:
    names = pd.Index([tidy_name(key) for key in columns], dtype=object)
    if names.has_duplicates:
        raise AlmaError(
            f"{name} spells the keys {listed(names[names.duplicated()])} with and without "
            "spaces. Spell each in one way."
        )
    verbatim = verbatim_columns(names)
    cells = zip(names, columns.values(), strict=True)
    return pd.DataFrame({key: any_column(column, key in verbatim) for key, column in cells})


def _unknown_structure(name: str) -> AlmaError:
    return AlmaError(
        f"{name} is JSON, but neither a list of records nor labels nested by item and coder. "
        'Save it as records such as {"item": "a", "coder": "ann", "label": "yes"}.'
    )
