"""A declared order of classes is kept, and a guessed one is stated where it matters."""

import pandas as pd
import pytest

import alma_models as alma

SCALE = ["low", "mid", "high"]
ORDERED = pd.CategoricalDtype(SCALE, ordered=True)
WIDE = pd.DataFrame(
    {
        "item": list("abcdefgh"),
        "rater1": ["low", "low", "mid", "mid", "high", "high", "low", "high"],
        "rater2": ["low", "mid", "mid", "high", "high", "high", "low", "mid"],
    }
)
LONG = WIDE.melt("item", var_name="coder", value_name="label")
LAYOUTS = {
    "long": LONG.astype({"label": ORDERED}),
    "wide": WIDE.astype({"rater1": ORDERED, "rater2": ORDERED}),
    "patterns": WIDE.astype({"rater1": ORDERED, "rater2": ORDERED}).assign(n=1),
}


def ordinal_alpha(data):
    return alma.agreement(data, "ordinal").coefficients.loc["krippendorff_alpha", "estimate"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("files", [0, 1, 2])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_ordered_categorical_declares_the_order(layout, files, tmp_path):
    table, paths = LAYOUTS[layout], [tmp_path / f"{n}.parquet" for n in range(files)]
    for n, path in enumerate(paths):
        table[n::files].to_parquet(path, index=False)
    data = alma.read(paths or table)
    assert list(data.classes) == SCALE
    assert round(ordinal_alpha(data), 3) == 0.735


def test_the_order_survives_gaps_and_keeps_unused_levels(tmp_path):
    levels = ["none at all", "low", "mid", "high", "skip"]
    table = LONG.astype({"label": pd.CategoricalDtype(levels, ordered=True)})
    table.loc[0, "label"], table.loc[1, "coder"], table.loc[2, "label"] = None, None, "skip"
    table.to_parquet(tmp_path / "labels.parquet")
    for source in (table, tmp_path / "labels.parquet"):
        assert list(alma.read(source, missing="skip").classes) == levels[:-1]


def test_classes_overrules_the_column():
    assert list(alma.read(LAYOUTS["long"], classes=SCALE[::-1]).classes) == SCALE[::-1]


@pytest.mark.parametrize("layout", ["long", "wide"])
def test_label_sets_keep_the_order(layout):
    assert list(alma.read(LAYOUTS[layout], kind="label_sets").classes) == SCALE


@pytest.mark.parametrize("tags", ["label", "ann"])
def test_types_of_span_keep_the_order(tags):
    table = pd.DataFrame({"sequence": 0, "position": [0, 1, 2], "token": list("abc")})
    table[tags] = pd.Categorical(["B-LOC", "O", "B-PER"], ["O", "B-PER", "B-LOC"], ordered=True)
    table = table.assign(coder="ann") if tags == "label" else table
    assert list(alma.read(table).types) == ["PER", "LOC"]


@pytest.mark.parametrize(
    "table",
    [
        LONG,
        LONG.astype({"label": pd.CategoricalDtype(SCALE)}),
        LAYOUTS["wide"].assign(rater2=lambda t: t["rater2"].cat.reorder_categories(SCALE[::-1])),
    ],
    ids=["text", "unordered", "two orders"],
)
def test_a_guessed_order_is_stated(table):
    with pytest.warns(alma.AlmaWarning, match="order 'high', 'low', 'mid'.*guess.*classes="):
        ordinal_alpha(alma.read(table))


@pytest.mark.filterwarnings("error::alma_models.AlmaWarning")
def test_a_declared_order_is_not_questioned_for_being_alphabetical():
    data = alma.read(LONG, classes=sorted(SCALE))
    ordinal_alpha(data)
    alma.models.ordinal.priors_for(data)


@pytest.mark.parametrize(
    "scale",
    [
        ["1 star", "2 stars", "10 stars"],
        ["-2 bad", "-1 poor", "0 fair", "+1 good"],
        ["1.25 m", "1.5 m", "10 m"],
        ["grade 2 tumour", "grade 10 tumour", "other"],
        ["2", "10", "c9", "c10"],
    ],
)
def test_classes_are_sorted_by_the_numbers_in_them(scale):
    table = pd.DataFrame({"item": range(len(scale)), "coder": "u", "label": scale[::-1]})
    assert list(alma.read(table).classes) == scale
