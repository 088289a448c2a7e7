"""What the exports share: choosing a question, reading its answers, and making the long table."""

import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from alma_models.errors import AlmaError
from alma_models.readers.base import Log, LongTable, ReadOptions
from alma_models.readers.columns import plain, roles_among, usual_columns
from alma_models.readers.files.cells import any_column, text
from alma_models.readers.files.json_files import parse_cell
from alma_models.readers.long import FILE, coder_from_files, is_file
from alma_models.text import listed

_PREFIX = re.compile(r"(input|answer|output|assignment|data|fields)[.:]", re.IGNORECASE)
_REMARK = re.compile(r"comment|feedback|notes?$|explanation|rationale|reason|submit")
_RESERVED = ("coder", "label", "gold", "known", "group", "count")
_SIDES = {"left": "first", "right": "second", "none": ""}
_ONE_KEY = ("choices", "labels", "label", "choice", "rating", "number", "taxonomy", "text")


class Spans(NamedTuple):
    """(start, end, class) in characters, with the end excluded."""

    marks: list[tuple[int, int, str]]


class Side(NamedTuple):
    """first, second or tie."""

    chosen: str


Value = str | list[str] | Spans | Side | None


class Responses(NamedTuple):
    """A row per annotation, and each one's answer to the chosen question.

    `item`, `coder` and `gold` name columns of `fields`, which the user may overrule. `shown` names
    those that the coder saw, such as the text of spans or the two sides of a pair.
    """

    fields: pd.DataFrame
    values: Sequence[Value]
    item: list[str]
    coder: str | None
    shown: Sequence[str] = ()
    gold: str | None = None
    kind: str | None = None  # where the tool says, and the values alone might not

    def long_table(self, options: ReadOptions, log: Log) -> LongTable:
        """The table that their kind of data has."""
        fields = self.fields.reset_index(drop=True)
        named = {
            role: [_match(fields.columns, given, role, "field") for given in options.named(role)]
            for role in ("item", "gold", "known", "group", "count")
        }
        if self.gold and not named["gold"] and self.gold not in named["known"]:
            named["gold"] = [self.gold]
        item = named.pop("item") or self.item
        coder = _coder(fields, self.coder, options, log)
        kind = _kind(self, options)
        if kind == "label_sets" and not (options.kind or self.kind):
            log.note("Some answers choose several classes, so all were read as sets of classes.")
        per_item = {role: any_column(fields[names[0]]) for role, names in named.items() if names}
        log.recognised |= {"Item": ", ".join(item), "Coder": "the file" if coder == FILE else coder}
        log.recognised |= {role.title(): names[0] for role, names in named.items() if names}
        keys = _keys(fields, item)
        common = pd.DataFrame({"coder": any_column(fields[coder]), **per_item})
        roles: dict[str, Any] = {role: role for role in (*common, "label")}
        if kind == "sequences":
            return LongTable.from_reshaping(
                _spans(self, fields, keys, common), options, roles, kind
            )
        if kind == "comparisons":
            sides = item if options.named("item") else self.shown
            if len(sides) != 2:
                raise AlmaError(
                    f"Cannot tell which of the fields {listed(self.shown, 20)} were compared. "
                    "Name the left and the right one with item=."
                )
            log.recognised["Item"] = " against ".join(sides)
            keys = _keys(fields, list(sides)).set_axis(["first", "second"], axis=1)
        else:
            roles["item"] = list(keys)
        labels = [_label(value, kind) for value in self.values]
        label = pd.Series(labels, dtype=object) if kind == "label_sets" else any_column(labels)
        table = pd.concat([keys, common], axis=1).assign(label=label)
        return LongTable.from_reshaping(table, options, roles, kind)


def choose_question(questions: Iterable[str], options: ReadOptions, log: Log) -> str:
    """The question that `label=` names, or else the only one that is not for remarks."""
    questions = list(dict.fromkeys(questions))
    if not questions:
        raise AlmaError("The export holds no answers. Export it again, with its annotations.")
    if (given := options.label) is not None:
        chosen = _match(questions, given, "label", "question")
    else:
        asked = [name for name in questions if not _REMARK.search(plain(name))] or questions
        if len(asked) > 1:
            raise AlmaError(
                f"The export answers the questions {listed(asked, 20)}. Choose one with label=."
            )
        chosen = asked[0]
        if len(questions) > 1:
            log.note(f"Of the questions {listed(questions)}, read {chosen!r}. label= chooses.")
    log.recognised["Question"] = chosen
    return chosen


def identifying(fields: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """As few of these columns as tell apart all that they do together, preferring the first."""
    cells = pd.DataFrame({name: texts(fields, name) for name in names})
    kept = sorted(names, key=lambda name: not plain(name).endswith("id"))
    distinct = len(cells.drop_duplicates())
    for name in reversed(kept.copy()):
        rest = [other for other in kept if other != name]
        if rest and len(cells[rest].drop_duplicates()) == distinct:
            kept = rest
    return kept


def _match(names: Iterable[Any], given: Hashable, role: str, what: str) -> str:
    """The name that the user means, with or without its case and the tool's prefix."""
    names = [name for name in names if name != FILE]
    for fold in (str, lambda name: str(name).casefold(), _bare):
        if len(found := [name for name in names if fold(name) == fold(given)]) == 1:
            return str(found[0])
    raise AlmaError(f"There is no {what} {given!r}. Set {role}= to one of {listed(names, 40)}.")


def _bare(name: Hashable) -> str:
    return plain(_PREFIX.sub("", str(name), count=1))


def _coder(fields: pd.DataFrame, usual: str | None, options: ReadOptions, log: Log) -> str:
    if (given := options.coder) is not None:
        return FILE if is_file(fields, given) else _match(fields.columns, given, "coder", "field")
    if usual is not None:
        return usual
    if fields[FILE].nunique() > 1:
        return coder_from_files(fields, log, "The export names no coders")
    raise AlmaError(
        "The export does not say who gave each label. Give a file for each coder, name a field "
        "with coder=, or set coder='file' if this is one coder's work."
    )


def _kind(answers: Responses, options: ReadOptions) -> str:
    """The kind that the user asked for, if the answers can be of that kind."""
    values, found = answers.values, answers.kind
    if any(isinstance(value, Spans) for value in values):
        found = "sequences"
    elif any(isinstance(value, Side) for value in values):
        found = "comparisons"
    elif any(isinstance(value, list) and len(value) > 1 for value in values):
        found = "label_sets"
    possible = [found] if found else ["classes", "ratings", "label_sets", "comparisons", "mentions"]
    if options.kind not in (None, *possible):
        raise AlmaError(
            f"The answers are {possible[0]}, not {options.kind}. Choose a model for that kind of "
            "data, or another question with label=."
        )
    return options.kind or possible[0]


def _keys(fields: pd.DataFrame, item: list[str]) -> pd.DataFrame:
    """An item may lack some of its parts, as long as it has one."""
    cells = pd.DataFrame({name: texts(fields, name) for name in item})
    cells = cells.mask((cells == "") & (cells != "").any(axis=1).to_numpy()[:, None], "(empty)")
    return pd.DataFrame(
        {f"item {n}" if n in _RESERVED else n: any_column(column) for n, column in cells.items()}
    )


def _label(value: Value, kind: str) -> Any:
    if isinstance(value, Side):
        return value.chosen
    if kind == "label_sets":
        return [value] if isinstance(value, str) else value
    return next(iter(value), None) if isinstance(value, list) else value


def _spans(
    answers: Responses, fields: pd.DataFrame, keys: pd.DataFrame, common: pd.DataFrame
) -> pd.DataFrame:
    """A row per span, and a blank one where a coder saw the text and marked nothing."""
    texts = [name for name in answers.shown if plain(name) == "text"] or list(answers.shown)
    if len(texts) != 1:
        raise AlmaError(
            f"Cannot tell which of the fields {listed(answers.shown, 20)} the spans were marked "
            "in. Call that field 'text' in the export."
        )
    rows = [
        (row, *mark)
        for row, value in enumerate(answers.values)
        for mark in getattr(value, "marks", None) or [("", "", "")]
    ]
    row, *marks = zip(*rows, strict=True)
    seen = pd.Series([value is not None for value in answers.values])
    whole = common.assign(
        sequence=any_column(map(" / ".join, keys.astype(object).to_numpy())),
        text=any_column(fields[texts[0]], verbatim=True),
        coder=any_column(common["coder"].astype(object).where(seen)),
    )
    spans = dict(zip(("start", "end", "label"), map(any_column, marks), strict=True))
    return whole.iloc[list(row)].reset_index(drop=True).assign(**spans)


def gold_among(names: Iterable[str]) -> str | None:
    """The one field whose name says that it holds the right answer."""
    found = usual_columns(pd.DataFrame(columns=list(names)), "gold")
    return str(found[0]) if len(found) == 1 else None


def not_gold(names: Iterable[str], options: ReadOptions) -> list[str]:
    """The fields that can identify an item."""
    answers = {_bare(name) for role in ("gold", "known") for name in options.named(role)}
    return [n for n in names if "gold" not in roles_among([n]) and _bare(n) not in answers]


def texts(table: pd.DataFrame, name: str) -> pd.Series:
    """A column as text, or blanks if the export lacks it."""
    if name not in table:
        return pd.Series("", table.index, dtype="str")
    return table[name].astype(object).map(text).astype("str").str.strip()


def value_of(cell: Any) -> Value:
    """None is no answer, and an empty list is an answer that marks nothing."""
    found = parse_cell(cell)
    if isinstance(found, dict):
        return _from_object(found)
    if not isinstance(found, list):
        return text(found).strip() or None
    if not any(isinstance(part, list | dict) for part in found):
        return [text(part) for part in found]
    parts = [_from_part(part) for part in found]
    if all(isinstance(part, Spans) for part in parts):
        return Spans([mark for part in parts if isinstance(part, Spans) for mark in part.marks])
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, str) for part in parts):
        return list(map(str, parts))
    raise AlmaError(
        "One annotation answers the question several times, as for regions of an image. "
        "Choose a question about the whole item with label=."
    )


def _from_part(part: Any) -> Value:
    if isinstance(part, list) and len(part) == 3:
        return Spans([(int(part[0]), int(part[1]), text(part[2]))])
    return _from_object(part)


def _from_object(found: dict[str, Any]) -> Value:
    start, end = (found.get(key, found.get(f"{key}_offset")) for key in ("start", "end"))
    if "selected" in found:
        return Side(_SIDES[found["selected"]]) if found["selected"] else None
    if text(start).isdecimal() and text(end).isdecimal() and "startOffset" not in found:
        if "channel" not in found and (named := found.keys() & {"labels", "label", "choices"}):
            classes = found[named.pop()]
            classes = classes if isinstance(classes, list) else [classes]
            return Spans([(int(text(start)), int(text(end)), text(name)) for name in classes])
    elif not found.keys() & {"start", "x", "points", "rank"}:
        for key in (key for key in _ONE_KEY if key in found):
            if key == "taxonomy":
                return [" > ".join(path) for path in found[key]]
            return (
                value_of(found[key]) if isinstance(found[key], list) else text(found[key]) or None
            )
    raise AlmaError(
        f"The answers have {listed(found, 8)}, so they are not classes, ratings, pairs or spans "
        "of plain text. Choose another question with label=."
    )
