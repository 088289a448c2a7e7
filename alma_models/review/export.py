"""`export`: the consensus, or only what needs another look, in a form that a tool takes."""

import json
from collections.abc import Hashable, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from alma_models.data.base import Data
from alma_models.errors import AlmaError, UnreliableFitWarning, require_choice, require_whole, warn
from alma_models.files import StrPath, csv_text, replacing
from alma_models.kinds.base import by_item
from alma_models.kinds.registry import kind_of
from alma_models.review import label_studio, prodigy, tables
from alma_models.review.tasks import tasks_of
from alma_models.unused import not_used

SURE = 0.95
FORMS = {".json": "label_studio", ".jsonl": "prodigy", ".csv": "table"}


def export(
    result: Any,
    path: StrPath | None = None,
    data: Data | None = None,
    *,
    to: str | None = None,
    doubtful: bool = False,
    below: float | None = None,
    top: int | None = None,
    onto: StrPath | pd.DataFrame | None = None,
    on: Hashable | Sequence[Hashable] | None = None,
    from_name: str | None = None,
    to_name: str | None = None,
    interface: StrPath | None = None,
) -> pd.DataFrame:
    """Hand the consensus, or only its doubtful part, to an annotation tool or to your own table.

    Once it has been reviewed, give the tool's export or the table to `read` as `known`.

    Parameters
    ----------
    result : Fit or Consensus
        What `fit` or `aggregate` returned.
    path : path, optional
        An existing file is replaced only by a whole one, and a table with a reviewer's answers is
        first copied aside. Without it, the table is only returned.
    data : Data, optional
        What the result is of. For a fit, the default is what was fitted.
    to : {"label_studio", "prodigy", "table"}, optional
        By default the ending of `path` decides: .json, .jsonl or .csv.
    doubtful : bool
        Keep only what has a confidence below .95, with the least sure first.
    below : float, optional
        Another threshold for that. It implies `doubtful`.
    top : int, optional
        Keep at most this many. It implies `doubtful`. Ratings and utilities have no confidence, so
        for them it keeps the widest intervals.
    onto : path or DataFrame, optional
        Your own table, whose rows gain the columns `alma_label`, `alma_confidence` and so on.
    on : column name or list of them, optional
        The columns of that table which hold the items' names, or their texts.
    from_name, to_name : str, optional
        The names of the control and of its object in Label Studio's interface. The defaults are
        those of the export that was read.
    interface : path, optional
        Write the XML of an interface for a new project in Label Studio here.

    Returns
    -------
    pandas.DataFrame
        The table, or for a tool a row for each task that was written.

    Examples
    --------
    >>> import pandas as pd
    >>> import alma_models as alma
    >>> table = pd.DataFrame({"item": [*"aaabbb"], "coder": [*"uvwuvw"], "label": [*"xxxxyy"]})
    >>> data = alma.read(table)
    >>> mine = pd.DataFrame({"item": ["b", "a"], "page": [7, 3]})
    >>> joined = alma.export(alma.aggregate(data, "majority"), data=data, onto=mine, doubtful=True)
    >>> joined[["item", "page", "alma_label", "alma_votes"]].to_numpy().tolist()
    [['b', 7, 'y', 3]]
    """
    data, to = _data_of(result, data), form_of(path, to)
    _require_limits(below, top)
    doubtful = doubtful or below is not None or top is not None
    naming = {"from_name": from_name, "to_name": to_name, "interface": interface}
    not_used("only Label Studio has an interface", **naming if to != "label_studio" else {})
    not_used("a tool takes tasks, and no table", onto=onto is not None and to != "table")
    not_used("there is no table to join", on=on is not None and (onto is None or to != "table"))
    if getattr(getattr(result, "run", None), "problems", ()):
        warn("The fit failed its checks, so what is exported may be wrong.", UnreliableFitWarning)

    asked = to != "table" or (doubtful and data.kind == "sequences")
    answers = kind_of(data).questions(result, data) if asked else by_item(result.labels, data)
    answers = _doubtful(answers, below, top) if doubtful else answers
    if to == "table":
        table = tables.table_of(result.labels, data, answers.index if doubtful else None, onto, on)
        if path is not None:
            tables.keep_answers(Path(path).expanduser(), table)
            _write(path, csv_text(table.set_index(table.columns[0])))
        return table

    assert path is not None
    tasks = tasks_of(answers, data)
    if to == "prodigy":
        _write(path, "".join(f"{_json(line)}\n" for line in prodigy.lines(tasks, data, doubtful)))
    else:
        project = label_studio.Project.of(data, tasks, from_name, to_name)
        version = getattr(result, "model_name", None) or result.method
        _write(path, "[\n" + ",\n".join(_json(project.task(t, version)) for t in tasks) + "\n]\n")
        if interface is not None:
            _write(interface, project.interface())
    return answers.drop(columns=["doubt", "known"])


def form_of(path: StrPath | None, to: str | None) -> str:
    ending = ".csv" if path is None else Path(path).suffix.lower()
    if to is None and ending not in FORMS:
        raise AlmaError(
            f"Cannot tell what {path} is to hold. End it in .json for Label Studio, .jsonl for "
            "Prodigy or .csv for a table, or set to=."
        )
    require_choice("to", to := to or FORMS[ending], list(FORMS.values()))
    if path is None and to != "table":
        raise AlmaError(f"Tasks for {to} go into a file. Give its path.")
    return to


def _data_of(result: Any, data: Data | None) -> Data:
    if not isinstance(getattr(result, "labels", None), pd.DataFrame):
        raise AlmaError(
            f"export needs what fit() or aggregate() returns, not a {type(result).__name__}."
        )
    data = getattr(result, "data", None) if data is None else data
    if not isinstance(data, Data):
        raise AlmaError("This result does not hold its data. Pass what read() returned as data=.")
    if not result.labels.index.equals(data.items):
        raise AlmaError("The result is of other items than these data. Pass its own as data=.")
    return data


def _require_limits(below: float | None, top: int | None) -> None:
    if below is not None and not (isinstance(below, Real) and 0 < below <= 1):
        raise AlmaError(f"below is a confidence, above 0 and at most 1, not {below!r}. Try 0.8.")
    if top is not None:
        require_whole("top", top, 1)


def _doubtful(answers: pd.DataFrame, below: float | None, top: int | None) -> pd.DataFrame:
    """The least sure first. What nobody answered comes last, or it would crowd out the disputes."""
    if answers["doubt"].isna().all():
        raise AlmaError(
            "This result does not say how sure it is, so nothing stands out as doubtful. "
            "Export a fit that has intervals."
        )
    unsure = answers[~answers["known"]]
    if "confidence" in answers:
        unsure = unsure[unsure["confidence"] < (SURE if below is None else below)]
    elif top is None:
        raise AlmaError("These values have no confidence. Choose the least certain with top=.")
    else:
        not_used("these values have intervals, and no confidence", below=below)
    if unsure.empty:
        warn("Nothing is in doubt, so the export is empty. A higher below= would keep some.")
    return unsure.sort_values(["unanswered", "doubt"], ascending=[True, False], kind="stable")[:top]


def _json(value: Any) -> str:
    """Readers that split lines at any of Unicode's breaks would cut a text in two."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    return text.translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)})


def _write(path: StrPath, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")
