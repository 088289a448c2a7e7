"""Simulated labels, written as each tool exports them. Every writer takes (item, coder, label)s."""

import csv
import gzip
import io
import json
import zipfile
from collections import defaultdict

import numpy as np
import pandas as pd

import alma_models as alma

NAMES = ["item", "coder", "label"]


def crowd(seed, items=12, coders=("NA", "007", "7", "zoë"), classes=("None", "b, c", 'say "d"')):
    """Rows with awkward names, and with gaps."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(len(classes), size=items)
    rows = [
        (f"{n:03}", coder, classes[truth[n] if rng.random() < 0.7 else rng.integers(len(classes))])
        for n in range(items)
        for place, coder in enumerate(coders)
        if place != n % len(coders)
    ]
    return [rows[at] for at in rng.permutation(len(rows))]


def rows_of(data):
    return sorted(map(tuple, data.to_frame().astype(str).to_numpy()))


def saved(folder, name, content):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def reading(folder, content, **options):
    """No name gives the format away."""
    return alma.read(saved(folder, "export", content), **options)


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def as_zip(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def as_workbook(**sheets):
    packed = io.BytesIO()
    with pd.ExcelWriter(packed) as book:
        for title, rows in sheets.items():
            pd.DataFrame(rows).to_excel(book, sheet_name=title, header=False, index=False)
    return packed.getvalue()


def nest(rows, outer=0, inner=1):
    nested = defaultdict(dict)
    for row in rows:
        nested[row[outer]][row[inner]] = row[2]
    return nested


def wide(rows):
    coders = sorted({coder for _, coder, _ in rows})
    body = [[item, *(labels.get(c, "") for c in coders)] for item, labels in nest(rows).items()]
    return [["item", *coders], *body]


def mturk(rows, status="Submitted"):
    header = ["HITId", "AssignmentId", "WorkerId", "AssignmentStatus", "Input.text"]
    body = [[f"H{i}", f"A{i}{c}", c, status, i, label] for i, c, label in rows]
    header += ["Answer.tone.label", "Approve", "Reject"]
    return as_csv([header, *body], quoting=csv.QUOTE_ALL)


def toloka(rows, status="APPROVED"):
    header = ["INPUT:text", "OUTPUT:tone", "GOLDEN:tone", "HINT:text"]
    header += [f"ASSIGNMENT:{name}" for name in ("task_id", "assignment_id", "worker_id", "status")]
    body = [[f"text {i}", label, "", "", i, f"a{i}{c}", c, status] for i, c, label in rows]
    return as_csv([header, *body], delimiter="\t")


def zooniverse(rows, workflow="12", version="16.50"):
    header = ["classification_id", "user_name", "workflow_id", "workflow_version"]
    body = [
        [f"{version}{i}{c}", c, workflow, version, json.dumps([{"task": "T0", "value": label}]), i]
        for i, c, label in rows
    ]
    return as_csv([[*header, "annotations", "subject_ids"], *body])


def prodigy(rows, **more):
    return as_lines(
        {"text": f"text {i}", "_input_hash": i, "_task_hash": f"-{i}", "_annotator_id": c}
        | {"_view_id": "choice", "accept": [label], "answer": "accept"}
        | more
        for i, c, label in rows
    )


def argilla(rows):
    return json.dumps(
        [
            {"id": item, "fields": {"text": f"text {item}"}, "metadata": {}}
            | {"suggestions": {"tone": {"value": "a model's"}}}
            | {"responses": {"tone": [{"value": v, "user_id": c} for c, v in labels.items()]}}
            for item, labels in nest(rows).items()
        ]
    )


def argilla_flat(rows):
    return [
        {"id": item, "text": f"text {item}", "tone.suggestion": "a model's"}
        | {"tone.responses": list(labels.values()), "tone.responses.users": list(labels)}
        | {"tone.responses.status": ["submitted"] * len(labels)}
        for item, labels in nest(rows).items()
    ]


def doccano(rows):
    return as_zip(
        {
            f"{coder}.jsonl": as_lines(
                {"id": i, "text": f"text {i}", "label": [v], "Comments": []} for i, v in own.items()
            )
            for coder, own in nest(rows, 1, 0).items()
        }
    )


def annotation(number, coder, *values, question="tone", **more):
    result = [{"from_name": question, "to_name": "text", "value": value} for value in values]
    return {"id": number, "completed_by": coder, "result": result, "was_cancelled": False} | more


def label_studio(rows):
    guess = [{"result": [{"from_name": "tone", "value": {"choices": ["a model's"]}}]}]
    return json.dumps(
        [
            {"id": item, "data": {"text": f"text {item}"}, "predictions": guess, "drafts": guess}
            | {"annotations": [annotation(item + c, c, {"choices": [v]}) for c, v in own.items()]}
            for item, own in nest(rows).items()
        ]
    )


def label_studio_min(rows):
    return [
        {"text": f"text {i}", "id": i, "tone": label, "annotator": c, "annotation_id": i + c}
        | {"created_at": "2025-01-01T10:00:00Z", "lead_time": 1.5 + n}
        for n, (i, c, label) in enumerate(rows)
    ]


def _frame(rows):
    return pd.DataFrame(rows, columns=NAMES)


WRITERS = {
    "csv": lambda rows: as_csv([NAMES, *rows]),
    "tsv": lambda rows: as_csv([NAMES, *rows], delimiter="\t"),
    "gzip": lambda rows: gzip.compress(as_csv([NAMES, *rows]).encode(), mtime=0),
    "zip": lambda rows: as_zip({"labels.csv": as_csv([NAMES, *rows]), "__MACOSX/._x": "\0"}),
    "crowd-kit": lambda rows: as_csv([["task", "worker", "label"], *rows]),
    "r": lambda rows: as_csv(
        [["", "item", "rater", "rating"], *((n, *r) for n, r in enumerate(rows))]
    ),
    "json lines": lambda rows: _frame(rows).to_json(orient="records", lines=True),
    "json records": lambda rows: _frame(rows).to_json(orient="records"),
    "json columns": lambda rows: _frame(rows).to_json(),
    "json split": lambda rows: _frame(rows).to_json(orient="split"),
    "json lists": lambda rows: as_lines(
        {
            "id": item,
            "label": "?",
            "votes": [{"id": 1, "rater": c, "label": v} for c, v in own.items()],
        }
        for item, own in nest(rows).items()
    ),
    "by item": lambda rows: json.dumps(nest(rows)),
    "by coder": lambda rows: json.dumps(nest(rows, 1, 0)),
    "parquet": lambda rows: _frame(rows).to_parquet(),
    "excel": lambda rows: as_workbook(labels=[["Our study", "", ""], [""] * 3, NAMES, *rows]),
    "wide": lambda rows: as_csv(wide(rows)),
    "wide excel": lambda rows: as_workbook(labels=wide(rows)),
    "wide parquet": lambda rows: (
        _frame(rows).pivot(index="item", columns="coder", values="label").to_parquet()
    ),
    "wide json lines": lambda rows: as_lines({"item": i} | own for i, own in nest(rows).items()),
    "mturk": mturk,
    "toloka": toloka,
    "zooniverse": zooniverse,
    "prodigy": prodigy,
    "argilla": argilla,
    "argilla flat": lambda rows: as_lines(argilla_flat(rows)),
    "argilla parquet": lambda rows: pd.DataFrame(argilla_flat(rows)).to_parquet(),
    "argilla csv": lambda rows: pd.read_parquet(
        io.BytesIO(WRITERS["argilla parquet"](rows))
    ).to_csv(),
    "doccano": doccano,
    "label studio": label_studio,
    "label studio min": lambda rows: json.dumps(label_studio_min(rows)),
    "label studio csv": lambda rows: (
        pd.DataFrame(label_studio_min(rows)).sort_index(axis=1).to_csv(index=False)
    ),
}
