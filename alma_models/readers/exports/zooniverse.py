"""Zooniverse's classifications: a row per subject and volunteer, with the answers as JSON."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from alma_models.errors import AlmaError
from alma_models.readers.base import Log, LongTable, ReadOptions, Sheet
from alma_models.readers.exports.answers import Responses, choose_question, texts, value_of
from alma_models.readers.files.json_files import parse_cell
from alma_models.readers.long import drop_copies, stack
from alma_models.text import listed

_NAMES = ["classification_id", "user_name", "subject_ids", "annotations"]


def convert(sheets: Sequence[Sheet], options: ReadOptions, log: Log) -> LongTable:
    """A question is `task`, `workflow/task` or `workflow/version/task`."""
    table = drop_copies(
        stack(sheets, [*_NAMES, "workflow_id", "workflow_version"]), _NAMES[:3], log
    )
    tasks = [_tasks(parse_cell(cell) or []) for cell in table["annotations"]]
    table = table.assign(annotations=pd.Series(tasks, dtype=object))
    given = options.label
    *within, task = str(given).split("/") if given is not None else [None]
    for name, wanted in zip(("workflow_id", "workflow_version"), within, strict=False):
        found = texts(table, name)
        if wanted not in set(found):
            raise AlmaError(
                f"There is no {name} {wanted!r}, only {listed(found.unique(), 12)}. "
                "Write label= as task, workflow/task or workflow/version/task."
            )
        table = log.drop(table, found != wanted, f"another {name}")
    workflows, versions = texts(table, "workflow_id"), texts(table, "workflow_version")
    if workflows.nunique() > 1:
        pairs = zip(workflows, table["annotations"], strict=True)
        questions = sorted({f"{workflow}/{key}" for workflow, answers in pairs for key in answers})
        raise AlmaError(
            f"The export mixes workflows, with the questions {listed(questions, 20)}. "
            "Choose one with label=."
        )
    asked = (key for answers in table["annotations"] for key in answers)
    question = choose_question(asked, replace(options, label=task), log)
    if versions.nunique() > 1:
        log.note(
            f"Read the versions {listed(sorted(versions.unique()))} of the workflow together. "
            f"If the question changed, choose one with label='{workflows[0]}/{versions.max()}/"
            f"{question}'."
        )
    values = [value_of(answers.get(question)) for answers in table["annotations"]]
    coder = "user_name" if "user_name" in table else None
    return Responses(table, values, ["subject_ids"], coder).long_table(options, log)


def _tasks(annotations: list[dict[str, Any]]) -> dict[str, Any]:
    """Each task's value. A combo task holds others."""
    found: dict[str, Any] = {}
    for entry in annotations:
        value = entry.get("value")
        if isinstance(value, list) and value and isinstance(value[0], dict) and "task" in value[0]:
            found |= _tasks(value)
        else:
            found[str(entry["task"])] = value
    return found
