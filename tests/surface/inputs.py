"""Small inputs that no release can change: the data of the saved fits, and tables by hand."""

import functools
from pathlib import Path

import pandas as pd

import alma_models as alma

SAVED = Path(__file__).parents[1] / "saved"
# For each kind: the saved fit that lends its data, the cheapest method, and the rules.
_VOTES = ("majority", "bias_difference", "bias_ratio", "greedy_consensus")
KINDS = {
    "classes": ("gibbs", "vb", _VOTES),
    "label_sets": ("label_sets", "vb", ("majority",)),
    "sequences": ("sequences", "vb", _VOTES),
    "mentions": ("mentions", "vb", ("majority",)),
    "comparisons": ("comparisons", "map", ()),
    "best_worst": ("best_worst", "map", ("best_worst_counts",)),
    "ratings": ("ratings", "svi", ("mean",)),
}


@functools.cache
def saved(family):
    return alma.open_fit(SAVED / f"format1-{family}.nc")


def data_of(kind):
    return saved(KINDS[kind][0]).data


def _table(**columns):
    return pd.DataFrame({name: cells.split() for name, cells in columns.items()})


def _by_role(table):
    """Columns under names that nothing recognises, so that an option that is ignored shows."""
    names = {role: f"c{number}" for number, role in enumerate(table)}
    return table.rename(columns=names), names


def readings():
    """Kinds, tables and options that between them use every option that a config can hold."""
    pairs = {"item": "a a b b", "coder": "u v u v"}
    answers = {"gold": "x x y y", "known": "x x y y"}
    numbers = {"gold": "1 1 3 3", "known": "1 1 3 3"}
    places = {"document": "d d d d", "sentence": "0 0 0 0", "start": "0 0 2 2", "end": "1 1 3 3"}
    tokens = {"sequence": "s s s s", "position": "0 0 1 1", "token": "Ann Ann ran ran"}
    tags = dict.fromkeys(("label", "gold", "known"), "B-x B-x O O")
    mentions = dict.fromkeys(("label", "gold", "known"), "DN() DN() DO(a) DO(a)")
    spans = {"sequence": "s s", "text": "Ann-ran Ann-ran", "start": "0 0", "end": "3 7"}
    spans |= {"coder": "u v", "label": "x x"}
    two = {"coder": "u v", "count": "2 1"}
    shared = {"missing": ["?"], "repeats": "last"}
    plain = {"classes": ["x", "y"], "format": "long"}
    for kind, columns, settings in [
        ("classes", pairs | answers | {"label": "x y y y", "group": "g g h h"}, plain),
        ("classes", pairs | {"label": "x y y y", "count": "2 2 3 3"}, {}),
        ("label_sets", pairs | answers | {"label": "x+y x y y"}, plain | {"separator": "+"}),
        ("ratings", pairs | numbers | {"label": "1 1.5 3 2.5"}, {}),
        ("sequences", tokens | tags | {"coder": "u v u v"}, {"scheme": "BIO", "classes": ["x"]}),
        ("sequences", spans, {}),
        ("mentions", pairs | places | mentions, {}),
        ("mentions", pairs | {"entity": "1 1 1 2"}, {}),
        ("comparisons", two | {"first": "a b", "second": "b c", "label": "a c", "gold": "a b"}, {}),
    ]:
        table, roles = _by_role(_table(**columns))
        yield kind, table, roles | shared | settings
    table, roles = _by_role(_table(**two, best="a b", worst="c c"))
    shown = {"shown": ["p", "q", "r"], "gold": {"a": 3, "b": 2, "c": 1}}
    yield "best_worst", table.assign(p="a", q="b", r="c"), roles | shared | shown


def write_side_files(folder):
    """Files for the options that take more than a table, with the options that read each."""
    labels = _table(item="a a b b", coder="u v u v", label="é y y y")
    labels.to_csv(folder / "old.csv", index=False, encoding="cp1252")
    labels.to_excel(folder / "book.xlsx", index=False, sheet_name="second")
    _table(item="a b", size="1 2").to_csv(folder / "items.csv", index=False)
    _table(coder="u v", age="30 40").to_csv(folder / "people.csv", index=False)
    for coder in "uv":
        lines = '{"id": 1, "text": "a", "label": ["x"]}\n{"id": 2, "text": "b", "label": ["y"]}\n'
        (folder / f"{coder}.jsonl").write_text(lines + '{"id": 3, "text": "c", "label": []}\n')
    features = {"features": str(folder / "items.csv"), "coder_features": str(folder / "people.csv")}
    return [
        ([str(folder / "old.csv")], {"encoding": "cp1252"} | features),
        ([str(folder / "book.xlsx")], {"sheet": "second"}),
        ([str(folder / f"{c}.jsonl") for c in "uv"], {"format": "doccano", "empty": "unseen"}),
    ]
