"""Argilla 2's records, nested or flat: a row per item, with everyone's responses in it."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from alma_models.errors import AlmaError
from alma_models.readers.base import Log, LongTable, ReadOptions, Sheet
from alma_models.readers.exports.answers import Responses, choose_question, value_of
from alma_models.readers.files.cells import text
from alma_models.readers.files.json_files import parse_cell
from alma_models.readers.long import FILE, drop_copies, stack

USERS = ".responses.users"
_OWN = ("id", "_server_id", "status", "inserted_at", "updated_at", "responses", "suggestions", FILE)


def convert(sheets: Sequence[Sheet], options: ReadOptions, log: Log) -> LongTable:
    records: list[dict[Any, Any]] = stack(sheets).astype(object).to_dict("records")
    responses = [_responses(record) for record in records]
    question = choose_question((name for found in responses for name in found), options, log)
    rows, shown = [], dict[str, Any]()
    for number, (record, found) in enumerate(zip(records, responses, strict=True)):
        own = {k: v for k, v in record.items() if ".responses" not in k and ".suggestion" not in k}
        seen, metadata = (parse_cell(own.pop(name, None)) or {} for name in ("fields", "metadata"))
        shown |= seen or {name: None for name in own if name not in (*_OWN, "vectors")}
        about = {"id": str(number + 1)} | metadata | seen | own
        rows += [about | response for response in found.get(question) or [{}]]
    table = pd.DataFrame(rows, dtype=object).astype({FILE: "category"})
    table = table.reindex(columns=[*dict.fromkeys([*table, "user_id", "(value)", "(status)"])])
    status = table["(status)"].map(text)
    table = table.assign(copy=table["id"].where(table["user_id"].notna()))
    table = drop_copies(
        table, ["copy", "user_id", "_server_id"], log, age=status != "draft", unique=False
    )
    for unwanted in sorted(set(status) - {"", "submitted"}):
        table = log.drop(table, table["(status)"] == unwanted, f"the status {unwanted[:20]}")
    values = [value_of(cell) for cell in table["(value)"]]
    lists = [tuple(value) for value in values if isinstance(value, list)]
    if len(set(lists)) > 1 and len(set(map(frozenset, lists))) == 1:
        raise AlmaError(
            f"The answers to {question!r} are rankings, which no model here takes. "
            "Choose another question with label=."
        )
    # Only a question that takes several labels, or spans, answers with lists.
    kind = "label_sets" if any(lists) else None
    answers = Responses(table, values, ["id"], "user_id", list(shown), kind=kind)
    return answers.long_table(options, log)


def _responses(record: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    found = {
        question: [_response(r["value"], r["user_id"], r.get("status")) for r in given or ()]
        for question, given in (parse_cell(record.get("responses")) or {}).items()
    }
    flat = [name.removesuffix(USERS) for name in record if name.endswith(USERS)]
    return found | {question: list(_flat(record, question)) for question in flat}


def _flat(record: dict[str, Any], question: str) -> Iterator[dict[str, Any]]:
    values, users, states = (
        parse_cell(record.get(f"{question}.responses{end}")) or []
        for end in ("", ".users", ".status")
    )
    if not all(isinstance(part, list) for part in (values, users, states)):
        raise TypeError(f"the responses to {question!r} are not lists")
    for parts in zip(values, users, states or [None] * len(users), strict=True):
        yield _response(*parts)


def _response(value: Any, user: Any, status: Any) -> dict[str, Any]:
    return {"(value)": value, "user_id": text(user), "(status)": text(status)}
