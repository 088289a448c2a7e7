"""Telling exports of one Label Studio project from those of each person's private copy."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from alma_models.readers.exports.answers import identifying, texts
from alma_models.readers.records import Log, Request
from alma_models.readers.stacking import FILE, coder_from_files, once
from alma_models.text import listed

_UPLOAD = re.compile(r"^(?:\w+://[^/]+)?/data/upload/(?:\d+/)?(?:[0-9a-f]{8}-)?")
_FILE_NAME = r"[^\n]{1,200}\.\w{2,4}"


def identify(
    table: pd.DataFrame, shown: list[str], question: str, request: Request, log: Log
) -> tuple[pd.DataFrame, list[str], str | None]:
    """The table without copies, and the fields that name its items and coders."""
    project = _projects(table, shown, question)
    table = table.assign(**{FILE: table[FILE].astype(object).map(project).astype("category")})
    key = ["annotation_id", "id", FILE]
    table = once(table, key, log, age=texts(table, "updated_at").to_numpy(object))
    cleaned = clean_uploads(table, shown)
    if len(set(project.values())) > 1 and shown:  # each project numbers its tasks afresh
        item = identifying(cleaned, _stable(cleaned, shown))
        tasks = pd.DataFrame({name: texts(cleaned, name) for name in (FILE, "id", *item)})
        if not request.named("item") and tasks.drop_duplicates().duplicated([FILE, *item]).any():
            log.note(f"Tasks with the same {listed(item)} were joined. To change that, set item=.")
    else:
        item = [name for name in shown if _names_each_task(cleaned, name)][:1] or ["id"]
    who = texts(table, "annotator")
    members = who[who != ""].groupby(table[FILE], observed=True).unique()
    alone = [names[0] for names in members if len(names) == 1 and names[0].isdecimal()]
    if request.named("coder") or members.empty:
        return table, item, None
    seen = pd.DataFrame({name: texts(cleaned, name) for name in (FILE, "annotator", *item)})
    again = seen[who != ""].drop_duplicates().duplicated(["annotator", *item]).any()
    if len(alone) == len(members) > len(set(alone)) and again:
        why = f"Different projects have only annotator {max(alone, key=alone.count)}"
        table[FILE] = table[FILE].astype(object)
        return table, item, coder_from_files(table, log, why)
    if len(members) > 1 and any(name.isdecimal() for name in who):
        log.note(
            "Annotators with the same number in different files were taken for one person. "
            "If each file is one person's, set coder='file'."
        )
    return table, item, "annotator"


def clean_uploads(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Uploaded files under their own names, without the random prefix."""

    def cleaned(cell: Any) -> Any:
        return _UPLOAD.sub("", cell) if isinstance(cell, str) else cell

    return table.assign(**{name: table[name].astype(object).map(cleaned) for name in names})


def _projects(table: pd.DataFrame, shown: list[str], question: str) -> dict[str, str]:
    """Each file's project, named after the first file of it.

    Private copies all count their annotations from 1, so an equal id proves nothing. Two files are
    of one project if an annotation in both was made at the same moment. Without times, every
    annotation whose id they share must be the same.
    """
    cells = {name: texts(table, name) for name in (FILE, "annotation_id", "created_at")}
    parts = ["id", "annotator", *shown] + ([] if (cells["created_at"] != "").any() else [question])
    marks = cells["created_at"].str.cat([texts(table, name) for name in parts], sep="\n")
    files: dict[str, dict[str, str]] = {name: {} for name in sorted(set(cells[FILE]))}
    for name, number, mark in zip(cells[FILE], cells["annotation_id"], marks, strict=True):
        if number:
            files[name][number] = mark
    project: dict[str, str] = {}
    for name, own in files.items():
        same = []
        for other in project:
            equal = [own[number] == files[other][number] for number in own.keys() & files[other]]
            if equal and all(equal):
                same.append(project[other])
        first = min(same, default=name)
        project = {k: first if v in same else v for k, v in project.items()} | {name: first}
    return project


def _stable(table: pd.DataFrame, names: list[str]) -> list[str]:
    """The fields whose values recur between files, unlike one that says whose copy it is."""
    shared = [n for n in names if (table[FILE].groupby(texts(table, n)).nunique() > 1).any()]
    if not shared:
        return names
    keys = pd.DataFrame({name: texts(table, name) for name in (FILE, "id", *shared)})
    return names if keys.drop_duplicates().duplicated([FILE, *shared]).any() else shared


def _names_each_task(table: pd.DataFrame, name: str) -> bool:
    """Whether a field holds a different file's name for each task, which says more than an id."""
    cells = texts(table, name)
    return bool(cells.str.fullmatch(_FILE_NAME).all() and not cells.str.contains(" ").all()) and (
        cells.nunique() == texts(table, "id").nunique()
    )
