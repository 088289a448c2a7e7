"""doccano's archive: a file per member, each of which may list every example."""

from collections.abc import Sequence

import pandas as pd

from alma_models.errors import AlmaError
from alma_models.readers.columns import usual_columns
from alma_models.readers.exports.answers import Answers, choose_question, long_table
from alma_models.readers.exports.values import Spans, value_of
from alma_models.readers.records import Log, Long, Request, Sheet
from alma_models.readers.stacking import FILE, stack
from alma_models.text import counted

TITLE = "doccano export"

_QUESTIONS = ("label", "labels", "cats", "entities")
_SHOWN = ("text", "data", "filename")


def recognises(table: pd.DataFrame) -> bool:
    return (
        "id" in table
        and any(name in table for name in _SHOWN)
        and any(
            isinstance(c, list) for name in _QUESTIONS if name in table for c in table[name][:9]
        )
        and not usual_columns(table, "coder")
    )


def convert(sheets: Sequence[Sheet], request: Request, log: Log) -> Long:
    if any(sheet.stem == "all" for sheet in sheets) and not request.named("coder"):
        raise AlmaError(
            "all.jsonl comes from a doccano project whose members share their annotations, so it "
            "does not say who gave each label, and coders cannot be modelled. Turn off 'Share "
            "annotations across all users' in the project, and export it again."
        )
    table = stack(sheets)
    question = choose_question((name for name in _QUESTIONS if name in table), request, log)
    values = [value_of(cell) for cell in table[question]]
    empty = [value == [] for value in values]
    if any(empty) and request.empty is None:
        raise AlmaError(
            f"{counted(sum(empty), 'example')} in the members' files have an empty list, which "
            "doccano writes both for an example that a member never saw and for one where nothing "
            "applies. Say which is meant with empty='unseen' or empty='none'."
        )
    kind = None
    if request.empty == "unseen":
        table = log.drop(table, empty, "an example that the coder did not see")
        values = [value for value in values if value != []]
    elif any(empty) and not any(isinstance(value, Spans) for value in values):
        kind = "label_sets"
    shown = [name for name in _SHOWN if name in table][:1]
    return long_table(Answers(table, values, ["id"], FILE, shown, kind=kind), request, log)
