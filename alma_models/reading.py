"""`read`: from files to tables, from those to one long table, and from that to a record."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeAlias, overload

import pandas as pd

from alma_models.data.annotations import Annotations
from alma_models.data.base import Data
from alma_models.data.best_worst import BestWorst
from alma_models.data.comparisons import Comparisons
from alma_models.data.label_sets import LabelSets
from alma_models.data.mentions import Mentions
from alma_models.data.names import Answers
from alma_models.data.ratings import Ratings
from alma_models.data.sequences import Sequences
from alma_models.errors import AlmaError, require_choice, warn
from alma_models.files import StrPath
from alma_models.kinds.registry import DEFAULT_KIND, KINDS
from alma_models.readers import texts
from alma_models.readers.answer_files import read_answers
from alma_models.readers.base import (
    GENERAL,
    PER_ITEM,
    ROLES,
    Log,
    LongTable,
    ReadOptions,
    Sheet,
    Source,
    column_list,
    ignored,
    names_file,
)
from alma_models.readers.checks import note_lookalikes, overlap_warnings
from alma_models.readers.feature_columns import of_owners
from alma_models.readers.features import features_for
from alma_models.readers.files.sheets import open_sheets
from alma_models.readers.formats import as_long, formats_for
from alma_models.readers.questions import Undecided, is_remark
from alma_models.readers.renaming import renamed, worded
from alma_models.readers.text_features import prose_of, with_text_features
from alma_models.text import listed

Examined: TypeAlias = tuple[Any, dict[str, str]]  # the record, and what was recognised


@overload
def read(source: Source, *, kind: Literal["classes"], **options: Any) -> Annotations: ...
@overload
def read(source: Source, *, kind: Literal["label_sets"], **options: Any) -> LabelSets: ...
@overload
def read(source: Source, *, kind: Literal["sequences"], **options: Any) -> Sequences: ...
@overload
def read(source: Source, *, kind: Literal["mentions"], **options: Any) -> Mentions: ...
@overload
def read(source: Source, *, kind: Literal["comparisons"], **options: Any) -> Comparisons: ...
@overload
def read(source: Source, *, kind: Literal["best_worst"], **options: Any) -> BestWorst: ...
@overload
def read(source: Source, *, kind: Literal["ratings"], **options: Any) -> Ratings: ...
@overload
def read(
    source: Source,
    *,
    item: Hashable | Sequence[Hashable] | None = None,
    coder: Hashable | Sequence[Hashable] | None = None,
    label: Hashable | None = None,
    gold: Hashable | Answers | None = None,
    known: Hashable | Answers | None = None,
    group: Hashable | Answers | None = None,
    count: Hashable | None = None,
    text: Any = None,
    classes: Sequence[Hashable] | None = None,
    missing: Sequence[Hashable] | None = None,
    repeats: str | None = None,
    features: Any = None,
    coder_features: Any = None,
    label_features: str | Sequence[str] | None = None,
    encoder: StrPath | None = None,
    kind: str | None = None,
    format: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    empty: str | None = None,
    rename_coders: Answers | StrPath | None = None,
    **options: Any,
) -> Any: ...
def read(
    source: Source,
    *,
    item: Hashable | Sequence[Hashable] | None = None,
    coder: Hashable | Sequence[Hashable] | None = None,
    label: Hashable | None = None,
    gold: Hashable | Answers | None = None,
    known: Hashable | Answers | None = None,
    group: Hashable | Answers | None = None,
    count: Hashable | None = None,
    text: Any = None,
    classes: Sequence[Hashable] | None = None,
    missing: Sequence[Hashable] | None = None,
    repeats: str | None = None,
    features: Any = None,
    coder_features: Any = None,
    label_features: str | Sequence[str] | None = None,
    encoder: StrPath | None = None,
    kind: str | None = None,
    format: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    empty: str | None = None,
    rename_coders: Answers | StrPath | None = None,
    **options: Any,
) -> Any:
    """Read annotations from tables or from the exports of annotation tools.

    The format is recognised from the content. `docs/formats.md` has an example of each.

    Parameters
    ----------
    source : path, list of paths or DataFrame
        "-" is standard input. Vote counts may also be an array of items x classes.
    item, coder, label : column name, optional
        Needed only where the columns have unusual names. `item` may be a list of columns.
        `coder` may list the columns of a wide table, or be "file" to take each file for one
        coder's. In an export, `label` chooses the question, and `read_questions` reads them all.
    gold, known : column name, path, or mapping from item to class, optional
        Gold only scores results. Known answers are control questions: models condition on them.
    group : column name, path, or mapping from item to name, optional
        Each item's group, such as its source. Models then give each group its own prevalence.
    count : column name, optional
        How many identical items each item stands for.
    text : column name, list of them, path, or mapping or table by item, optional
        What the coders were shown of each item: its text, or a link. By default, an export's own
        fields, or the columns with names such as `text` and `url`. The record offers them as
        `texts`. For spans of characters, this is the column of the text in which they lie.
    classes : list, optional
        Every class, in the order wanted, including any that nobody used. Labels in an ordered
        `Categorical` declare theirs.
    missing : list, optional
        Values that mean "no label", beside empty cells, None and NaN.
    repeats : {"keep", "first", "last", "distinct"}
        What to keep when a coder labelled an item more than once.
    features, coder_features : list of column names, table, array or path, optional
        Numbers or categories that describe each item, or each coder. Name columns of the source
        that are constant within each, or give a table keyed by their names. An array or a sparse
        matrix will do if they are numbered by row. The record offers them as `item_columns` and
        `coder_columns`.
    label_features : list of column names, optional
        For class labels, ratings and comparisons, the columns that describe each label, such as the
        time taken. The record offers them as `label_columns`.
    encoder : str or path, optional
        A sentence encoder that makes the items' features from their texts: a folder, or a name on
        the Hugging Face hub. Without it, a model that needs features uses all-MiniLM-L6-v2.
    kind : str, optional
        What the labels are. By default classes, unless the options or the columns show another.
    format : str, optional
        Overrules what is recognised: "long", "wide", "patterns", "votes", "mace", "conll",
        "brat", "webanno", "by_coder", "by_item", "mturk", "toloka", "zooniverse", "prodigy",
        "argilla", "label_studio", "qualtrics" or "doccano".
    sheet : str, optional
        The sheet of a workbook.
    encoding : str, optional
        For text that is neither Unicode nor Windows-1252.
    empty : {"unseen", "none"}, optional
        What an empty list means in doccano's export, or a file without spans in brat's or
        WebAnno's: the coder did not see the text, or saw it and marked nothing.
    rename_coders : mapping from name to name, or path, optional
        New names for some of the coders. Those who get the same name become one. A file has a
        column of old names and one of new ones.
    **options
        The columns and settings of other kinds, such as `first` and `second` for comparisons.

    Returns
    -------
    Annotations, LabelSets, Sequences, Mentions, Comparisons, BestWorst or Ratings
        The record of the kind. `to_frame()` gives its long table.

    Warns
    -----
    AlmaWarning
        For whatever was dropped, merged or repeated, and for an option that could not act. The
        result keeps these as `notices`.

    Examples
    --------
    >>> import pandas as pd
    >>> import alma_models as alma
    >>> table = pd.DataFrame({"item": ["a", "a", "b"], "who": ["ann", "bob", "ann"]})
    >>> table["label"] = ["spam", "ham", "ham"]
    >>> data = alma.read(table, coder="who", gold={"a": "spam"})
    >>> print(data)
    3 labels of 2 items by 2 coders, in 2 classes
    >>> list(data.classes)
    ['ham', 'spam']
    """
    arguments = dict(locals())
    data, _ = examine(**arguments.pop("options"), **arguments)
    for notice in data.notices:
        warn(notice)
    return data


def read_questions(source: Source, **options: Any) -> dict[str, Any]:
    """Read every question that an export or a table answers.

    Parameters
    ----------
    source : path, list of paths or DataFrame
        As for `read`.
    **options
        Those of `read`, for all the questions. `label` may list the questions that are wanted.

    Returns
    -------
    dict
        What `read` gives for each question, by the name that `label` takes.

    Warns
    -----
    AlmaWarning
        For a question that is left out, such as one of free text or of boxes, and as `read` does.

    Examples
    --------
    >>> import pandas as pd
    >>> import alma_models as alma
    >>> table = pd.DataFrame({"item": ["a", "a", "b", "b"], "coder": ["ann", "bob", "ann", "bob"]})
    >>> table["tone"] = ["calm", "loud", "loud", "calm"]
    >>> table["topic"] = ["tea", "rain", "moths", "tea"]
    >>> for question, data in alma.read_questions(table).items():
    ...     print(question, list(data.classes))
    tone ['calm', 'loud']
    topic ['moths', 'rain', 'tea']
    """
    found = {name: data for name, (data, _) in examine_questions(source, **options).items()}
    for name, data in found.items():
        for notice in data.notices:
            warn(f"{name}: {notice}")
    return found


def examine(source: Source, **keywords: Any) -> Examined:
    """`read` without its warnings, and with what was recognised."""
    options, log = ReadOptions.of(**keywords), Log()
    with _explained(log):
        return _described(_read(_opened(source, options, log), options, log), options, log)


def examine_questions(source: Source, label: Any = None, **keywords: Any) -> dict[str, Examined]:
    """`examine` for each question. The files are opened once."""
    options, opening = ReadOptions.of(**keywords), Log()
    with _explained(opening):
        sheets = _opened(source, options, opening)
    waiting = list(label) if isinstance(label, list | tuple) else [label]
    found: dict[str, Examined] = {}
    refused: dict[Any, AlmaError] = {}
    while waiting:
        question, log = waiting.pop(0), deepcopy(opening)
        own = replace(options, label=question)
        try:
            with _explained(log):
                result = _described(_read(list(sheets), own, log), own, log)
        except AlmaError as error:
            if isinstance(error, Undecided) and question not in log.questions:
                waiting[:0] = log.questions
            elif question is None and log.questions[1:]:
                waiting = log.questions
            elif label is not None or question is None:
                raise
            else:
                refused[question] = error
            continue
        if question is None and log.questions[1:]:
            waiting = log.questions
        elif label is None and question is not None and _is_free_text(question, result[0]):
            warn(f"Left out {question!r}, which seems to be free text. To read it, set label=.")
        else:
            found[str(question or next(iter(log.questions), "label"))] = result
    for question, refusal in refused.items():
        if not found:
            raise refusal
        warn(f"Left out {question!r}. {refusal}")
    return found


def _is_free_text(question: str, data: Data) -> bool:
    classes = len(getattr(data, "classes", ())) if data.kind in ("classes", "label_sets") else 0
    return classes > len(data) / 2 and (is_remark(question) or classes > 30)


@contextmanager
def _explained(log: Log) -> Iterator[None]:
    """A guess made on the way may be the cause of an error."""
    try:
        yield
    except AlmaError as error:
        error.args = (" ".join([str(error), *(f"({notice})" for notice in log.notices[:3])]),)
        raise


def _described(data: Data, options: ReadOptions, log: Log) -> Examined:
    if log.questions[1:]:
        log.recognised["All questions"] = ", ".join(log.questions)
    described: dict[str, Any] = {}
    for role, names, field in (
        ("item", data.items, "features"),
        ("coder", data.coders, "coder_features"),
    ):
        note_lookalikes(role, names, log)
        if (given := getattr(options, field)) is not None and column_list(given) is None:
            described[field] = features_for(names, given, role, log.notices)
    data = replace(data, **described)
    if options.encoder is not None:
        data = with_text_features(data, options.encoder, log.notices)
    notices, dropped = (*log.all_notices(), *data.notices), log.dropped + Counter(data.dropped)
    return replace(data, notices=notices, dropped=dict(dropped)), log.recognised


def _opened(source: Source, options: ReadOptions, log: Log) -> list[Sheet]:
    """Files to tables."""
    formats = formats_for(KINDS)
    for name, choices in (("kind", KINDS), ("format", formats), ("empty", ("unseen", "none"))):
        if name in options.given:
            require_choice(name, options.given[name], choices)
    return open_sheets(source, options.changed(dict.fromkeys(_given_apart(options))), log, formats)


def _given_apart(options: ReadOptions) -> dict[str, Any]:
    """The files of gold and the like, and texts that are in no column."""
    files = {role: path for role in PER_ITEM if names_file(path := getattr(options, role))}
    apart = isinstance(options.text, Mapping | pd.Series | pd.DataFrame) or names_file(options.text)
    return files | ({"text": options.text} if apart else {})


def _read(sheets: list[Sheet], options: ReadOptions, log: Log) -> Data:
    # Gold and the like may name a file of their own, but a column wins over that.
    files = {
        role: given
        for role, given in _given_apart(options).items()
        if not (names_file(given) and any(given in sheet.table for sheet in sheets))
    }

    # Tables to one long table.
    long = as_long(sheets, options.changed(dict.fromkeys(files)), KINDS, log)
    apart = files.pop("text", None)
    sheets.clear()  # they may be large
    kind = long.kind or DEFAULT_KIND
    reader, format = KINDS[kind], formats_for(KINDS)[str(long.options.format)]
    log.recognised = {"Kind": kind} | log.recognised
    answers = {
        role: read_answers(Path(path).expanduser(), role, long, format, reader.traits, log)
        for role, path in files.items()
    }

    # The long table to the record of its kind.
    reviews = {role: v for role, v in answers.items() if isinstance(v, pd.DataFrame)}
    answers = {role: v for role, v in answers.items() if role not in reviews}
    long = renamed(worded(long._replace(options=long.options.changed(answers)), log), log)
    if apart is not None or long.texts is not None:
        options = options.changed({"text": None})
    _account_for(options, long, kind, log)
    data = _with_named_features(reader.from_table(long.table, log, long.options), long, log)
    data = _with_texts(data, long, apart, log)
    for role, spans in reviews.items():
        assert reader.traits.with_spans is not None
        data = reader.traits.with_spans(data, role, spans, log)
    return data


def known_in(path: StrPath, data: Data) -> Any:
    """The known answers that a file gives, by item, for data that have been read."""
    keys, log = list(data.items.names), Log()
    options = ReadOptions(item=keys)
    long = LongTable(data.items.to_frame(index=False), options, data.kind, origin=data.origin)
    format, traits = formats_for(KINDS)["long"], KINDS[data.kind].traits
    answers = read_answers(Path(path).expanduser(), "known", long, format, traits, log)
    for notice in log.all_notices():
        warn(notice)
    return answers


def _with_texts(data: Data, long: LongTable, apart: Any, log: Log) -> Data:
    """Those that were given `apart`, or else the format's, or else the table's own columns."""
    names, found = data.items, long.texts
    if isinstance(data, Sequences):
        if apart is not None:
            log.note(ignored("text", "sequences hold their own text"))
        names, apart = data.sequences, None
    elif apart is not None:
        found = texts.from_elsewhere(apart, names, long)
    elif found is None:
        found = texts.of_long_table(long, KINDS[data.kind].traits, log)
    if found is None:
        return data
    found = texts.in_order(found, names, log, given=apart is not None)
    return replace(data, texts=found, origin=long.origin)


def _with_named_features(data: Data, long: LongTable, log: Log) -> Data:
    """Those that are columns of the labels' own table."""
    found: dict[str, Any] = {}
    for role, field in (("item", "features"), ("coder", "coder_features")):
        if column_list(getattr(long.options, field)) is None:
            continue
        if role == "item" and not KINDS[data.kind].traits.wide:
            raise AlmaError(
                f"A row of {data.kind} is not of one item, so features= cannot name its columns. "
                "Give a table, or the path of one, keyed by item."
            )
        names = data.items if role == "item" else data.coders
        table = of_owners(long.table, long.options, role, names, log.notices)
        found[field] = features_for(names, table, role, log.notices)
    return replace(data, **found) if found else data


def _account_for(options: ReadOptions, long: LongTable, kind: str, log: Log) -> None:
    """Refuse an option that the kind does not take, and note one that cannot act on this source."""
    taken, left = (*KINDS[kind].options, "text"), long.options.given
    for name in (name for name in options.given | left if name not in GENERAL):
        is_special = name not in (*ROLES, "classes", "missing", "repeats")
        if long.reshaped and is_special and not (name in left and name in taken):
            reason = f"it does not apply to {kind} in the format {long.options.format}"
            log.note(ignored(name, reason))
        elif name in left:
            require_choice(f"option of read for {kind}", name, taken)
    if options.sheet is not None and not log.source:
        log.note(ignored("sheet", "the labels do not come from a workbook"))
    if options.encoding is not None and not log.decoded:
        log.note(ignored("encoding", "the labels do not come from a text file"))


def as_annotations(data: Data | Source, kinds: Sequence[str] = ()) -> Any:
    """Let a path or a DataFrame stand wherever annotations of one of these kinds are expected."""
    return data if isinstance(data, Data) else read(data, kind=implied_kind(kinds))


def with_features(data: Any, needed: bool) -> Any:
    """If a model needs features and the data have only texts, with the features of those."""
    if not needed or data.features is not None or (prose := prose_of(data)).columns.empty:
        return data
    notices: list[str] = []
    data = with_text_features(data, None, notices)
    for notice in (
        f"Made the items' features from their texts in {listed(prose.columns)}.",
        *notices,
    ):
        warn(notice)
    return data


def implied_kind(kinds: Sequence[str]) -> str | None:
    """The kind to read for a model or rule of these kinds, or None to leave it to the table."""
    return None if not kinds or DEFAULT_KIND in kinds else kinds[0]


def data_warnings(data: Data) -> list[str]:
    """What looks wrong with data that were read, each as a sentence that says what to check."""
    return (KINDS[data.kind].traits.check or overlap_warnings)(data)
