"""Argilla 2's records, nested or flat: a row per item, with everyone's responses in it."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from alma_models.errors import AlmaError
from alma_models.readers.cells import structure, text
from alma_models.readers.exports.answers import Answers, choose_question, long_table
from alma_models.readers.exports.values import value_of
from alma_models.readers.records import Log, Long, Request, Sheet
from alma_models.readers.stacking import FILE, once, stack

TITLE = "Argilla records"

_USERS = ".responses.users"
_OWN = ("id", "_server_id", "status", "inserted_at", "updated_at", "responses", "suggestions", FILE)


def recognises(table: pd.DataFrame) -> bool:
    nested = "responses" in table and ("fields" in table or "_server_id" in table)
    return nested or any(str(name).endswith(_USERS) for name in table.columns)


def convert(sheets: Sequence[Sheet], request: Request, log: Log) -> Long:
    records = stack(sheets).astype(object).to_dict("records")
    responses = [_responses(record) for record in records]
    question = choose_question((name for found in responses for name in found), request, log)
    rows, shown = [], dict[str, Any]()
    for number, (record, found) in enumerate(zip(records, responses, strict=True)):
        own = {k: v for k, v in record.items() if ".responses" not in k and ".suggestion" not in k}
        seen, metadata = (structure(own.pop(name, None)) or {} for name in ("fields", "metadata"))
        shown |= seen or {name: None for name in own if name not in (*_OWN, "vectors")}
        about = {"id": str(number + 1)} | metadata | seen | own
        rows += [about | response for response in found.get(question) or [{}]]
    table = pd.DataFrame(rows, dtype=object).astype({FILE: "category"})
    table = table.reindex(columns=[*dict.fromkeys([*table, "user_id", "(value)", "(status)"])])
    status = table["(status)"].map(text)
    table = table.assign(copy=table["id"].where(table["user_id"].notna()))
    table = once(table, ["copy", "user_id", "_server_id"], log, age=status != "draft", unique=False)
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
    answers = Answers(table, values, ["id"], "user_id", list(shown), kind=kind)
    return long_table(answers, request, log)


def _responses(record: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    found = {
        question: [_response(r["value"], r["user_id"], r.get("status")) for r in given or ()]
        for question, given in (structure(record.get("responses")) or {}).items()
    }
    flat = [name.removesuffix(_USERS) for name in record if name.endswith(_USERS)]
    return found | {question: list(_flat(record, question)) for question in flat}


def _flat(record: dict[str, Any], question: str) -> Iterator[dict[str, Any]]:
    values, users, states = (
        structure(record.get(f"{question}.responses{end}")) or []
        for end in ("", ".users", ".status")
    )
    if not all(isinstance(part, list) for part in (values, users, states)):
        raise TypeError(f"the responses to {question!r} are not lists")
    for parts in zip(values, users, states or [None] * len(users), strict=True):
        yield _response(*parts)


def _response(value: Any, user: Any, status: Any) -> dict[str, Any]:
    return {"(value)": value, "user_id": text(user), "(status)": text(status)}
