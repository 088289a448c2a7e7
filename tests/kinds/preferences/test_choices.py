"""Reading, counting and scoring comparisons and best-worst choices, without a fit."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kendalltau, spearmanr

import alma_models as alma
from alma_models.data.ranking import Ranking, ranking_table

COLUMNS = ["coder", "first", "second", "label"]
SETS = ["item1", "item2", "item3", "item4", "best", "worst"]


def table(text, columns=COLUMNS):
    """Rows apart by spaces, and cells by commas."""
    return pd.DataFrame([row.split(",") for row in text.split()], columns=columns)


def rows(data):
    return " ".join(",".join(map(str, row)) for row in data.to_frame().to_numpy())


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("u,A,B,first u,B,C,second v,C,A,tie", COLUMNS),
        ("v,C,A,Tie u,B,C,C u,A,B,A", COLUMNS),
        ("u,A,B,A u,B,C,C v,C,A,equal", ["worker", "left", "right", "label"]),
        (
            "u,A,B,model_a u,B,C,model_b v,C,A,tie(bothbad)",
            ["judge", "model_a", "model_b", "winner"],
        ),
    ],
)
def test_spellings_and_row_order_leave_no_trace(text, columns, tmp_path):
    table(text, columns).to_csv(tmp_path / "pairs.csv", index=False)
    for source in (table(text, columns), tmp_path / "pairs.csv"):
        assert rows(alma.read(source)) == "u,A,B,first u,B,C,second v,C,A,tie"


def test_winners_and_losers_need_no_label_or_coder():
    data = alma.read(pd.DataFrame({"winner": [2, 10], "loser": [10.0, 1.0]}))
    assert (rows(data), list(data.items)) == ("2,10,first 10,1,first", [1, 2, 10])
    assert data.anonymous
    assert not data.ties


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("A,B,False B,C,True", ["winner", "loser", "tie"]),
        ("A,B,0 B,C,1.0", ["Winner", "Loser", "Is Draw"]),
        ("A,B, B,C,YES", ["winner", "loser", "tied"]),
        ("A,B,win B,C,Draw", ["winner", "loser", "result"]),
        ("A,B,clear B,C,tie(bothbad)", ["winner", "loser", "verdict"]),
        ("A,B,A,0 B,C,,1", ["left", "right", "winner", "tie"]),
    ],
)
def test_ties_may_have_a_column_of_their_own(text, columns, tmp_path):
    table(text, columns).to_csv(path := tmp_path / "pairs.csv", index=False)
    for source in (path, pd.read_csv(path)):
        with pytest.warns(alma.AlmaWarning, match="Took 1 row for ties"):
            data = alma.read(source)
        assert rows(data) == "A,B,first B,C,tie"
        assert data.ties


def test_a_column_that_may_not_mark_ties_changes_no_outcome():
    with pytest.warns(alma.AlmaWarning, match="Passed over 'draw', which has '2'"):
        numbered = alma.read(table("A,B,1 B,C,2", ["winner", "loser", "draw"]))
    assert not numbered.ties
    feature = alma.read(table("A,B,1 B,C,0", ["winner", "loser", "tie"]), label_features=["tie"])
    assert not feature.ties
    own_ties = alma.read(table("A,B,A,1 B,C,tie,0", ["left", "right", "label", "tie"]))
    assert rows(own_ties) == "A,B,first B,C,tie"


def test_repeats_may_be_other_prompts():
    asked = table("u,A,B,A,one u,A,B,B,two", [*COLUMNS, "question"])
    with pytest.warns(alma.AlmaWarning, match="name its column in label_features="):
        alma.read(asked)
    assert len(alma.read(asked, label_features=["question"], repeats="first")) == 2


def test_a_first_item_that_always_wins_gets_a_notice_unless_it_is_called_the_winner():
    pairs = pd.DataFrame({"winner": range(20), "loser": range(1, 21)})
    assert not alma.read(pairs).notices
    with pytest.warns(alma.AlmaWarning, match="The second item never wins"):
        alma.read(pairs.set_axis(["first", "second"], axis=1).assign(label="first"))


def test_an_item_may_have_the_name_of_an_outcome():
    by_name = alma.read(table("u,up,left,left u,up,down,up u,draw,up,draw"))
    assert rows(by_name) == "u,draw,up,first u,up,down,first u,up,left,second"
    by_word = alma.read(table("u,up,first,first u,up,down,second"))
    assert rows(by_word) == "u,up,down,second u,up,first,first"
    with pytest.raises(alma.AlmaError, match="could be an item or an outcome"):
        alma.read(table("u,second,first,first"))


def test_every_dropped_row_is_counted():
    with pytest.warns(alma.AlmaWarning, match="Dropped|Kept"):
        data = alma.read(table("u,A,B,A ,A,B,A u,,B,B u,A,D, u,A,A,A u,A,B,?"), missing="?")
    expected = {"no coder": 1, "no item": 1, "no label": 2, "an item compared with itself": 1}
    assert (len(data), data.dropped, list(data.items)) == (1, expected, ["A", "B", "D"])


def test_repeats_and_counts():
    twice = table("u,A,B,B u,A,B,A u,B,A,A")
    assert "Kept 1 repeat" in alma.read(twice).notices[0]
    assert rows(alma.read(twice, repeats="first")) == "u,A,B,second u,B,A,second"
    assert rows(alma.read(twice, repeats="last")) == "u,A,B,first u,B,A,second"
    counted = alma.read(twice.assign(times=[1, 3, 2]), count="times")
    assert counted.fingerprint() == alma.read(twice.iloc[[0, 1, 1, 1, 2, 2]]).fingerprint()


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (table("u,A,B,C u,B,C,B"), {}, "has 'C', where each row needs"),
        (table("u,A,A,A"), {}, "no row with different items"),
        (table("u,A,B,A"), {"second": "first"}, "must all be different"),
        (table("u,A,B,A"), {"gold": {"A": "high"}}, "must be numbers"),
        (table("u,A,B,A"), {"gold": {"Z": 1}}, "None of the gold"),
        (table("u,A,B,A", ["coder", "x", "y", "label"]), {"kind": "comparisons"}, "first="),
        (table("a,b,c,d,e,a", SETS), {}, "was not shown: 'e'"),
    ],
)
def test_mistakes_are_explained(source, options, message):
    with pytest.raises(alma.AlmaError, match=message):
        alma.read(source, **options)


def test_counting_and_expansion():
    data = alma.read(table("a,b,c,d,c,a a,,b,c,b, a,b,c,d,d,d", SETS))
    assert data.dropped == {"one item as both best and worst": 1}
    labels = alma.aggregate(data, "best_worst_counts").labels
    assert labels["label"].tolist() == [-0.5, 0.5, 0.5, 0]
    assert labels["rank"].tolist() == [4, 1, 1, 3]
    pairs = "a,b,second a,b,second a,c,second a,d,second b,c,first b,c,second c,d,first"
    assert rows(data.to_pairs()) == pairs
    for again in (data.to_frame(), data.to_frame().iloc[::-1, ::-1]):
        assert alma.read(again).fingerprint() == data.fingerprint()


def test_counting_reproduces_ruddit(data_dir):
    published = pd.read_csv(data_dir / "ruddit-bws/Ruddit.csv", index_col=0)["offensiveness_score"]
    data = alma.load("ruddit")
    ours = alma.aggregate(data, "best_worst_counts").labels["label"]
    assert (len(data), len(published)) == (78_639, 6000)
    np.testing.assert_allclose(ours[published.index], published, atol=0.001, rtol=0)


def test_a_subset_keeps_every_item_and_coder():
    data = alma.read(table("u,A,B,A v,C,D,tie"))
    part = data.subset(data.to_frame()["coder"] == "u")
    assert (rows(part), len(part.items), len(part.coders)) == ("u,A,B,first", 4, 2)
    with pytest.raises(alma.AlmaError, match="True or False for each"):
        data.subset([0, 1])


@pytest.fixture
def ranking():
    draws = np.array([[3, 2, 1, 0], [3, 1, 2, 0], [2, 3, 1, 0], [3, 2, 0, 1.0]])
    labels = ranking_table(draws, pd.Index(list("ABCD"), name="item"))
    return Ranking(labels, None, pd.DataFrame(), "by hand", _utilities=draws)


def test_ranks_and_the_chance_of_beating(ranking):
    many = ranking_table(np.tile(ranking._utilities, (100, 1)), ranking.labels.index)
    ranks = many[["rank", "rank_low", "rank_high"]].to_numpy().tolist()
    assert ranks == [[1, 1, 2], [2, 1, 3], [3, 2, 4], [4, 3, 4]]
    assert alma.beats(ranking, "A", "B") == 0.75
    assert alma.beats(ranking, "C").to_dict() == {"A": 0, "B": 0.25, "C": 0.5, "D": 0.75}
    np.testing.assert_array_equal(alma.beats(ranking) + alma.beats(ranking).to_numpy().T, 1)
    assert alma.beats(ranking, ["D", "A"]).to_numpy().tolist() == [[0.5, 0], [1, 0.5]]
    with pytest.raises(alma.AlmaError, match="no item"):
        alma.beats(ranking, "A", "Z")


def test_scores(ranking):
    seen = table("u,A,B,A v,A,B,B u,C,B,C u,A,D,tie")
    gold = {"A": 9, "B": 1, "C": 5, "D": 0}
    score, ours = alma.score(ranking, alma.read(seen, gold=gold)), ranking.labels["label"]
    assert score.kendall == pytest.approx(kendalltau(ours, list(gold.values()))[0])
    assert score.spearman == pytest.approx(spearmanr(ours, list(gold.values()))[0])
    assert (score.pairs, score.accuracy) == (3, pytest.approx(2 / 3))
    assert score.cross_entropy == pytest.approx(-np.log([3.5 / 5, 1.5 / 5, 4.5 / 5]).mean())
    by_pair = alma.score(ranking, alma.read(seen.assign(gold=["B", "B", "second", "tie"])))
    assert (by_pair.items, by_pair.pairs, by_pair.accuracy) == (0, 2, 0.5)
    with pytest.raises(alma.AlmaError, match="no gold"):
        alma.score(ranking, alma.read(seen))


def test_leaderboard(ranking):
    ax = alma.plots.leaderboard(ranking, top=3)
    assert [text.get_text() for text in ax.get_yticklabels()] == ["A", "B", "C"]
    assert [t.get_text() for t in ax.child_axes[0].get_yticklabels()] == [
        "1 to 2",
        "1 to 3",
        "2 to 4",
    ]
    np.testing.assert_allclose(ax.lines[0].get_xdata(), [2.75, 2, 1])
    np.testing.assert_allclose(ax.collections[0].get_segments()[1][:, 0], [1, 3])
