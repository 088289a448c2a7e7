"""Prodigy's data sets: a line per decision."""

from collections.abc import Sequence

import pandas as pd

from alma_models.readers.base import Log, LongTable, ReadOptions, Sheet
from alma_models.readers.exports.answers import Responses, Value, choose_question, texts, value_of
from alma_models.readers.files.cells import is_blank
from alma_models.readers.long import drop_copies, stack


def convert(sheets: Sequence[Sheet], options: ReadOptions, log: Log) -> LongTable:
    table = stack(sheets)
    named = texts(table, "_annotator_id")
    table["_annotator_id"] = named.where(named != "", texts(table, "_session_id"))
    coder = "_annotator_id" if (table["_annotator_id"] != "").any() else None
    if coder or "_timestamp" in table:
        table = drop_copies(table, ["_task_hash", "_annotator_id", "_timestamp"], log, unique=False)
    table = log.drop(table, texts(table, "answer") == "ignore", "a skip")
    questions = _questions(table)
    question = choose_question(questions, options, log)
    table = log.drop(table, questions != question, "another question")
    values: list[Value]
    if question in ("accept", "spans"):
        table = log.drop(table, texts(table, "answer") != "accept", "a rejected task")
        values = [value_of(cell) or [] for cell in table.get(question, [None] * len(table))]
        item = "_input_hash" if "_input_hash" in table else "_task_hash"
    else:
        values = list(texts(table, "answer"))
        by_input = "_input_hash" in table and not ("spans" in table and "_task_hash" in table)
        item = "_input_hash" if by_input and "label" in table else "_task_hash"
        item = item if item in table else "_input_hash"
    kind = "sequences" if question == "spans" else None
    if question == "accept" and _allows_several(table):
        kind = "label_sets"
    shown = [name for name in ("text",) if name in table]
    return Responses(table, values, [item], coder, shown, kind=kind).long_table(options, log)


def _questions(table: pd.DataFrame) -> pd.Series:
    """`accept` for a choice, `spans` for marking by hand, and else the label that is voted on."""
    view, label = texts(table, "_view_id"), texts(table, "label")
    has = {
        name: table[name].astype(object).map(lambda cell: not is_blank(cell)).astype(bool)
        if name in table
        else pd.Series(False, table.index)
        for name in ("accept", "options", "spans", "tokens")
    }
    free = view.isin(["", "blocks"]) & (label == "")
    manual = view.isin(["ner_manual", "spans_manual", "pos_manual"])
    manual |= free & (has["spans"] | has["tokens"])
    choice = has["accept"] | has["options"]
    return label.where(label != "", "answer").mask(manual, "spans").mask(choice, "accept")


def _allows_several(table: pd.DataFrame) -> bool:
    return bool(texts(table, "config").str.contains(r"choice_style\W+multiple").any())
