"""Label Studio's tasks, in full or as JSON-MIN and CSV."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd

from alma_models.readers.cells import is_blank, structure, text, tidy_name
from alma_models.readers.columns import is_flat_label_studio, plain, roles_among
from alma_models.readers.exports.answers import (
    Answers,
    choose_question,
    gold_among,
    long_table,
    not_gold,
    texts,
)
from alma_models.readers.exports.projects import clean_uploads, identify
from alma_models.readers.exports.values import Spans, value_of
from alma_models.readers.records import Log, Long, Request, Sheet
from alma_models.readers.stacking import FILE, stack

TITLE = "Label Studio export"

_OWN = ["id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"]
_MORE = ["agreement", "was_cancelled", "ground_truth", "(targets)", FILE]


def recognises(table: pd.DataFrame) -> bool:
    return _is_full(table) or is_flat_label_studio(table.columns)


def convert(sheets: Sequence[Sheet], request: Request, log: Log) -> Long:
    full = [_is_full(sheet.table) for sheet in sheets]
    flat, asked = [], dict[str, None]()
    for sheet, is_full in zip(sheets, full, strict=True):
        table, questions = _flatten(sheet.table) if is_full else (sheet.table, [])
        flat.append(sheet._replace(table=table))
        asked |= dict.fromkeys(questions)
    table = stack(flat, _OWN)
    others = [name for name in table if name not in (*_OWN, *_MORE) and "Unnamed: " not in name]
    questions = list(asked) if all(full) else _questions(table, others, request)
    question = choose_question(questions, request, log)
    data = [name for name in others if name not in questions]
    shown = not_gold(data, request)
    table, item, coder = identify(table, shown, question, request, log)
    table = log.drop(table, texts(table, "was_cancelled").str.lower() == "true", "a skip")
    values = [value_of(cell) for cell in table[question]]
    # Label Studio writes nothing for a question where the annotator marked nothing.
    if request.kind == "label_sets" or any(
        isinstance(value, Spans) or (isinstance(value, list) and len(value) > 1) for value in values
    ):
        seen = texts(table, "annotator") != ""
        values = [[] if v is None and saw else v for v, saw in zip(values, seen, strict=True)]
    gold = gold_among(data)
    marked = (texts(table, "ground_truth").str.lower() == "true").to_numpy()
    if marked.any() and all(v is None or len(v) == 1 or isinstance(v, str) for v in values):
        table, gold = _with_ground_truth(table, values, marked, log), gold or "ground_truth"
    targets = [name for found in table.get("(targets)", ()) for name in _named(found, question)]
    if targets and set(targets) <= set(shown):
        shown = list(dict.fromkeys(targets))
    table = clean_uploads(table, shown)
    return long_table(Answers(table, values, item, coder, shown, gold), request, log)


def _is_full(table: pd.DataFrame) -> bool:
    return "data" in table and ("annotations" in table or "completions" in table)


def _flatten(tasks: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """A row per annotation, as in JSON-MIN, and the questions. Drafts and predictions stay out."""
    records = tasks.astype(object).to_dict("records")
    rows, fields, questions = [], dict[str, None](), dict[str, None]()
    for number, task in enumerate(records):
        data = structure(task["data"])
        fields |= dict.fromkeys(data)
        annotations = structure(task.get("annotations")) or structure(task.get("completions"))
        for annotation in annotations or [{}]:
            answers, targets = defaultdict(list), {}
            for result in annotation.get("result") or ():
                if "from_name" in result:  # relations between regions have none
                    name = unicodedata.normalize("NFC", tidy_name(result["from_name"]))
                    answers[name].append(result["value"])
                    targets[name] = result.get("to_name")
            questions |= dict.fromkeys(answers)
            own = {"id": text(task.get("id")) or str(number + 1), "(targets)": targets}
            rows.append((data, own | _about(annotation), answers))
    # A task's field may have the name of a question, or of one of Label Studio's own.
    names = {k: f"data.{k}" if k in (*questions, *_OWN, *_MORE) else k for k in fields}
    merged = [{names[k]: v for k, v in data.items()} | answers | own for data, own, answers in rows]
    return pd.DataFrame(merged, dtype=object), list(questions)


def _about(annotation: dict[str, Any]) -> dict[str, str]:
    who = annotation.get("completed_by")
    if isinstance(who, dict):
        who = who.get("email") or who.get("username") or who["id"]
    return {
        "annotator": text(who),
        "annotation_id": text(annotation.get("id")),
        "was_cancelled": text(bool(annotation.get("was_cancelled") or annotation.get("skipped"))),
    } | {name: text(annotation.get(name)) for name in ("created_at", "updated_at", "ground_truth")}


def _questions(table: pd.DataFrame, names: list[str], request: Request) -> list[str]:
    """JSON-MIN and CSV do not mark the questions, but a task's own fields never vary within it."""
    tasks = [table[FILE], texts(table, "id")]
    unseen = texts(table, "annotator") == ""
    names = [name for name in names if not (texts(table, name)[unseen] != "").any()] or names
    varying = [name for name in names if (texts(table, name).groupby(tasks).nunique() > 1).any()]
    found = [name for name in varying if "item" not in roles_among([name])] or varying
    for name in names:
        first = next((structure(cell) for cell in table[name] if not is_blank(cell)), None)
        first = first[0] if isinstance(first, list) and first else first
        keys = {"choices", "labels", "rating", "number", "selected", "taxonomy"}
        if isinstance(first, dict) and first.keys() & keys:
            found.append(name)
    if given := [n for n in names if plain(n) == plain(request.roles.get("label") or "")]:
        found += given
    if not found:  # nobody disagrees. An answer recurs between tasks, and a text does not
        rest = not_gold(names, request)
        half = table.groupby(tasks).ngroups / 2
        few = [name for name in rest if texts(table, name).nunique() <= half]
        found = few or [name for name in rest if "item" not in roles_among([name])] or rest
    return list(dict.fromkeys(found))


def _with_ground_truth(table: pd.DataFrame, values: list[Any], marked: Any, log: Log) -> Any:
    """An annotation marked as ground truth is gold, which no model may see as a label."""
    gold = [None] * len(values)
    for row in marked.nonzero()[0]:
        value, values[row] = values[row], None
        gold[row] = value[0] if isinstance(value, list) else value
    log.note(
        f"Took the annotations marked as ground truth ({marked.sum():,}) for gold, not labels."
    )
    return table.assign(ground_truth=pd.Series(gold, dtype=object))


def _named(targets: Any, question: str) -> list[str]:
    return (
        text(targets.get(question)).split(",")
        if isinstance(targets, dict) and question in targets
        else []
    )
