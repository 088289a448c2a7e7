"""Several classes for an item."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp

import alma_models as alma
from alma_models.cli import main
from alma_models.results.pointwise import pointwise

CLASSES = ["w", "x", "y", "z"]
SHARES = np.array([0.5, 0.3, 0.2, 0.1])
pytestmark = pytest.mark.filterwarnings("ignore::alma_models.AlmaWarning")


def sets(cells, **options):
    """One item, with a coder for each cell."""
    table = pd.DataFrame({"item": "a", "coder": list("uvwst")[: len(cells)], "label": cells})
    return alma.read(table, kind="label_sets", **options)


@pytest.fixture(scope="module")
def tagged():
    """Simulated: 150 items, of which each of 6 coders saw most. Coder 5 tags at random."""
    rng = np.random.default_rng(0)
    truth = rng.random((150, 4)) < SHARES
    item, coder = np.nonzero(rng.random((150, 6)) < 0.75)
    finds = np.array([0.95, 0.9, 0.8, 0.6, 0.5, 0.4])[coder, None]
    invents = np.array([0.02, 0.05, 0.05, 0.02, 0.1, 0.4])[coder, None]
    said = rng.random((len(item), 4)) < np.where(truth[item], finds, invents)
    label, gold = (
        [list(np.compress(row, CLASSES)) for row in part] for part in (said, truth[item])
    )
    return alma.read(pd.DataFrame({"item": item, "coder": coder, "label": label, "gold": gold}))


@pytest.fixture(scope="module")
def tagged_fit(tagged):
    return alma.fit(tagged)


def test_an_empty_set_is_a_no_to_every_class():
    data, unseen = sets([{"x", "y"}, {"x"}, set()]), sets([{"x", "y"}, {"x"}, None])
    assert (len(data), len(unseen), unseen.dropped) == (3, 2, {"no label": 1})
    vote = alma.aggregate(data, "majority")
    np.testing.assert_allclose(vote.probabilities.loc["a", ["x", "y"]], [2 / 3, 1 / 3])
    assert vote.labels.loc["a", "label"] == ("x",)
    assert alma.aggregate(unseen, "majority").labels.loc["a", "tie"]
    x, y = alma.fit(data, method="vb").probabilities.loc["a"]
    assert 1 > x > 0.5 > y > 0


@pytest.mark.parametrize(
    "cells",
    [
        ["x|y", "x", ""],
        ["y; x", "X", "[]"],
        ["x,y", "x,x", "{}"],
        ['["x", "y"]', "['x']", "()"],
        ["{x, y}", "[x]", " "],
        [("y", "x"), np.array(["x"]), []],
    ],
)
def test_every_spelling_gives_the_same_sets(cells):
    assert sets(cells, classes=["x", "y"]).to_frame()["label"].tolist() == [("x", "y"), ("x",), ()]


def test_a_separator_can_be_part_of_a_name():
    assert list(sets(["a, b/c", "c"], separator="/").classes) == ["a, b", "c"]
    assert len(sets(["a, b", "c"], classes=["a, b", "c"]).classes) == 2


def test_empty_gold_beside_empty_labels_is_reported():
    rows = pd.DataFrame({"item": [1, 2], "coder": "a", "label": ["x|y", ""], "gold": ["x", ""]})
    data = alma.read(rows, kind="label_sets")
    assert data.gold.to_dict() == {1: ("x",)}
    assert any("no gold answer for 1 item" in notice for notice in data.notices)
    stated = alma.read(rows.assign(gold=["x", "[]"]), kind="label_sets")
    assert stated.gold.to_dict() == {1: ("x",), 2: ()}
    assert not any("gold" in notice for notice in stated.notices)


def test_empty_cells_are_reported_and_can_mean_unseen():
    assert any("1 empty cell" in notice for notice in sets(["x", ""]).notices)
    assert sets(["x", ""], missing=[""]).dropped == {"no label": 1}


def test_a_row_for_each_class_is_gathered_and_a_second_set_is_a_repeat():
    table = pd.DataFrame({"item": "a", "coder": list("uvu"), "label": list("xxy")})
    assert alma.read(table, kind="label_sets").to_frame()["label"].tolist() == [("x", "y"), ("x",)]
    table["label"] = [["x"], ["x"], ["y"]]
    assert len(alma.read(table)) == 3
    assert alma.read(table, repeats="last").to_frame()["label"].tolist() == [("y",), ("x",)]


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ([["x"], ["q"]], {"classes": ["x", "y"]}, "not among the declared"),
        ([["x"]], {"gold": {"a": ["q"]}}, "gold answers include 'q'"),
        ([[["x"]], ["x"]], {}, "flat list"),
        ([[], []], {}, "No set has a class"),
        (["x"], {"separator": ""}, "separator= takes"),
    ],
)
def test_bad_sets_are_refused(cells, options, message):
    with pytest.raises(alma.AlmaError, match=message):
        sets(cells, **options)


def test_row_order_leaves_no_trace(tagged):
    assert alma.read(tagged.to_frame()[::-1]).fingerprint() == tagged.fingerprint()


def test_a_known_set_prevails_and_is_not_scored(tagged):
    data = alma.read(tagged.to_frame(), known={0: [], 1: ["z"]})
    vote = alma.aggregate(data, "majority")
    assert vote.labels["label"].iloc[:2].tolist() == [(), ("z",)]
    assert alma.score(vote, data).items == len(data.gold) - 2


def test_scores_by_hand():
    table = pd.DataFrame(
        {"item": list("abc"), "coder": "u", "label": ["x|y", "x", "[]"], "gold": ["x", "x", "y"]}
    )
    data = alma.read(table, kind="label_sets")
    found = alma.score(alma.aggregate(data, "majority"), data)
    expected = [1 / 3, 4 / 6, 2 / 3, 1 / 2, 1 / 3]
    assert [found.exact, found.accuracy, found.micro_f1, found.macro_f1, found.brier] == expected
    assert found.coders.loc["u", "precision"] == 2 / 3


def test_a_fit_beats_the_vote_and_recovers_the_coders(tagged, tagged_fit):
    vote = alma.score(alma.aggregate(tagged, "majority"), tagged)
    for result in (tagged_fit, alma.aggregate(tagged)):
        assert alma.score(result, tagged).micro_f1 > vote.micro_f1 + 0.05
    shares = tagged.codes.gold.mean(axis=0)
    np.testing.assert_allclose(tagged_fit.prevalence["prevalence"], shares, atol=0.08)
    coders = tagged_fit.coders
    np.testing.assert_allclose(
        coders["accuracy[present]"], [0.95, 0.9, 0.8, 0.6, 0.5, 0.4], atol=0.1
    )
    assert coders["flags"].str.contains("spammer").tolist() == [False] * 5 + [True]
    assert coders["labels"].sum() == len(tagged)


def test_loo_leaves_out_an_item_with_all_its_classes(tagged):
    tagged_fit = alma.fit(tagged, "dawid_skene", method="vb")
    draw = {name: values[:2] for name, values in tagged_fit._posterior.flat().items()}
    joint = np.log(np.tile(draw["prevalence"][0], (len(tagged.items), 1, 1)))
    for item, coder, label in zip(*tagged.codes[:3], strict=True):
        joint[item] += np.log(draw["confusion"][0, coder][:, label].T)
    chunks, column = pointwise(tagged_fit._bound(), draw, "item")
    expected = logsumexp(joint, axis=2).sum(axis=1)
    np.testing.assert_allclose(np.hstack(list(chunks))[0, column], expected, atol=1e-3)


def test_a_saved_fit_is_whole(tagged, tagged_fit, tmp_path):
    tagged_fit.save(tmp_path / "fit.nc")
    for copy in (alma.open_fit(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(tagged_fit))):
        for name in ("labels", "probabilities", "coders", "confusion", "prevalence"):
            pd.testing.assert_frame_equal(getattr(copy, name), getattr(tagged_fit, name))
        pd.testing.assert_frame_equal(copy.data.to_frame(), tagged.to_frame())
        assert repr(copy) == repr(tagged_fit)


@pytest.mark.slow
def test_what_follows_a_fit(tagged, tagged_fit):
    assert alma.diagnose(tagged_fit).reliable
    assert abs(alma.loo(tagged_fit).elpd - alma.kfold(tagged_fit, folds=5).elpd) < 15
    again = alma.simulate(tagged_fit)
    skill = alma.score(alma.aggregate(again, "majority"), again).coders["f1"]
    assert skill.iloc[0] > 0.85 > 0.5 > skill.iloc[5]
    new = pd.DataFrame({"item": "n", "coder": [0, 5, "new"], "label": [["x"], ["y"], ["x"]]})
    predicted = alma.predict(tagged_fit, new)
    assert predicted.labels.loc["n", "label"] == ("x",)
    assert predicted.coders.loc["new", "labels"] == 1


def test_the_command(tmp_path):
    (tmp_path / "tags.csv").write_text("item,coder,label\na,u,x|y\na,v,x\na,w,\n")
    arguments = ["--kind", "label_sets", "--rule", "majority", "--out", str(tmp_path)]
    with pytest.raises(SystemExit, match="0"):
        main(["aggregate", str(tmp_path / "tags.csv"), *arguments])
    written = pd.read_csv(tmp_path / "probabilities.csv", index_col="item")
    np.testing.assert_allclose(written.loc["a"], [2 / 3, 1 / 3])
