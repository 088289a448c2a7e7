"""What to label next, and replays."""

import io
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import alma_models as alma
from alma_models.acquisition import pool as next_coders
from alma_models.acquisition.information import Judges, Leads, about_class, about_lead
from alma_models.acquisition.next import next_labels
from alma_models.acquisition.replay import purchase_order, replay
from alma_models.cli import main
from alma_models.plots.checks import replay as plot_replay
from tests.helpers import read

pytestmark = pytest.mark.filterwarnings("ignore::alma_models.AlmaWarning")

SURE_SPLIT_BARE = "sure:s=x sure:t=x sure:u=x sure:v=x sure:w=x split:u=x split:v=y bare:u="
PLAIN = Judges(expit, np.array(1.0), np.array(0.0), np.array(0.0))


def mutual_information(joint):
    joint = joint / joint.sum()
    return (joint * np.log2(joint / np.outer(joint.sum(axis=1), joint.sum(axis=0)))).sum()


def test_information_equals_its_definition():
    rng = np.random.default_rng(0)
    belief, confusion = rng.dirichlet(np.ones(3)), rng.dirichlet(np.ones(3), 3)
    expected = mutual_information(belief[:, None] * confusion)
    assert about_class(belief, confusion) == pytest.approx(expected)

    lead = np.linspace(-8, 8, 2001)
    first, second = expit(0.7 * lead + 0.2 - 0.5), expit(-0.7 * lead - 0.2 - 0.5)
    joint = np.exp(-((lead - 0.4) ** 2) / 4) * [first, second, 1 - first - second]
    judge = Judges(expit, *np.array([0.7, 0.2, 0.5]))
    found = about_lead(np.array(0.4), np.array(2.0), judge)
    assert found == pytest.approx(mutual_information(joint), abs=1e-4)


def test_a_batch_of_pairs_allows_for_its_earlier_members():
    noise = np.random.default_rng(0).standard_normal((40_000, 5))
    # Exactly uncorrelated, since correlations that could be chance are ignored.
    utility = np.linalg.qr(noise - noise.mean(axis=0))[0] * 200 * [2, 1.9, 0.3, 0.3, 0.3]
    leads = Leads(utility, *np.triu_indices(5, 1))
    sides = np.eye(5)[leads.first] - np.eye(5)[leads.second]
    precision = (4 ** about_lead(leads.mean, leads.variance, PLAIN) - 1) / leads.variance
    known = np.linalg.inv(np.cov(utility.T))
    chosen = list(islice(leads.best_first(PLAIN), 4))
    for pair, variance in chosen:
        assert variance == pytest.approx(sides[pair] @ np.linalg.solve(known, sides[pair]))
        known += precision[pair] * np.outer(sides[pair], sides[pair])
    assert np.abs(sides[[pair for pair, _ in chosen[1:3]], :2]).sum(axis=0).tolist() == [1, 1]


@pytest.mark.parametrize("fitted", [False, True])
def test_the_sure_item_is_last_and_nobody_is_asked_twice(fitted):
    data = read(SURE_SPLIT_BARE)
    table = next_labels(alma.fit(data, method="vb") if fitted else data).table
    assert table.index[-1] == "sure"
    assert table.loc["sure", "coder"] is None
    assert table.loc["split", "coder"] in ("s", "t", "w")
    assert table["labels"].to_dict() == {"sure": 5, "split": 2, "bare": 0}


def test_each_item_gets_its_most_informative_coder(crowd, crowd_fit):
    advice, done = next_labels(crowd_fit), crowd.to_frame().groupby("item")["coder"].agg(set)
    assert advice.table["information"].is_monotonic_decreasing
    for item, row in advice.table.iloc[::10].iterrows():
        belief = crowd_fit.probabilities.loc[item].to_numpy()[:, None]
        worth = {
            coder: mutual_information(belief * crowd_fit.confusion.loc[coder].to_numpy())
            for coder in set(crowd.coders) - done[item]
        }
        assert row["coder"] == max(worth, key=worth.get)
        assert row["information"] == pytest.approx(max(worth.values()), abs=1e-5)
    assert advice.expected_accuracy == pytest.approx(alma.score(crowd_fit).accuracy, abs=0.05)


def test_only_available_coders_are_asked_and_only_so_often(crowd):
    table = next_labels(crowd, 8, coders=[0, 1, "new"], per_coder=2).table
    assert table["coder"].value_counts().to_dict() == {0: 2, 1: 2, "new": 2}
    done = set(zip(*crowd.codes[:2], strict=True))
    assert not done & set(table["coder"].items())


def test_a_large_crowd_is_shortlisted_by_merit(crowd, monkeypatch):
    usual = next_labels(crowd).table
    monkeypatch.setattr(next_coders, "MOST_WORK", 1)
    monkeypatch.setattr(next_coders, "LEAST_CONSIDERED", 4)
    short = next_labels(crowd).table
    assert short["coder"].nunique() == 4
    assert short["information"].sum() > 0.97 * usual["information"].sum()


def test_known_answers_vote_counts_and_sets():
    assert "split" not in next_labels(read(SURE_SPLIT_BARE, known={"split": "x"})).table.index
    votes = next_labels(alma.read(np.array([[9, 0], [4, 5], [1, 8]]), format="votes")).table
    assert votes.index[0] == 1
    assert votes["coder"].isna().all()
    cells = [["x"], ["x"], ["x"], ["x", "y"], []]
    sets = pd.DataFrame({"item": list("aaabb"), "coder": list("uvwuv"), "label": cells})
    assert list(next_labels(sets).table["coder"].items()) == [("b", "w"), ("a", None)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: next_labels(data, 0), "top must be"),
        (lambda data: next_labels(data, coders="ann"), "list of names"),
        (lambda data: next_labels(data, coders=[]), "names nobody"),
        (lambda data: replay(data, strategy="randm"), "Did you mean 'random'"),
        (lambda data: replay(data, budget=0), "budget must be"),
        (plot_replay, "needs the table"),
    ],
)
def test_mistakes_are_named(crowd, call, message):
    with pytest.raises(alma.AlmaError, match=message):
        call(crowd)


def test_the_command_takes_files_or_a_fit(crowd, crowd_fit, tmp_path, capsys):
    def run(*arguments, status="0"):
        with pytest.raises(SystemExit, match=status):
            main(["next", *map(str, arguments)])
        return capsys.readouterr()

    crowd.to_frame().to_csv(tmp_path / "labels.csv", index=False)
    printed = run(tmp_path / "labels.csv", "--top", 5)
    assert pd.read_csv(io.StringIO(printed.out))["item"].tolist() == list(
        next_labels(crowd, 5).table.index
    )
    assert "Expected accuracy now" in printed.err
    crowd_fit.save(tmp_path / "fit.nc")
    run(tmp_path / "fit.nc", "--coders", "0,1", "--out", tmp_path)
    assert set(pd.read_csv(tmp_path / "next.csv")["coder"].dropna()) == {0, 1}
    assert "Give it alone" in run(tmp_path / "fit.nc", "--model", "mace", status="2").err


def test_coverage_spreads_labels_and_redundancy_stacks_them():
    question, rng = np.arange(10).repeat(4), np.random.default_rng(0)
    for strategy, counts in (("coverage", [1] * 8 + [2] * 2), ("redundancy", [0] * 7 + [4] * 3)):
        bought = question[purchase_order(strategy, question, rng)[:12]]
        assert sorted(np.bincount(bought, minlength=10)) == counts


def test_a_replay_ends_where_the_whole_fit_does(crowd, crowd_fit):
    table = replay(crowd, step=150, runs=1)
    assert table["labels"].tolist() == [150, 300, 360] * 2
    last = table[table["labels"] == 360]
    np.testing.assert_allclose(last["accuracy"], alma.score(crowd_fit).accuracy, atol=0.02)
    np.testing.assert_allclose(
        last["expected_accuracy"], crowd_fit.labels["confidence"].mean(), atol=0.01
    )
    names = [text.get_text() for text in plot_replay(table).get_legend().get_texts()]
    assert names == ["information", "random"]


def test_a_replay_sees_neither_gold_nor_unbought_labels(crowd):
    def expected(strategy, **changes):
        data = replace(crowd, codes=crowd.codes._replace(**changes))
        return replay(data, strategy=strategy, budget=150, step=50, runs=1)["expected_accuracy"]

    assert expected("information").equals(expected("information", gold=(crowd.codes.gold + 1) % 3))
    bought = purchase_order("random", crowd.codes.item, np.random.default_rng((0, 0)))[:150]
    spoilt = np.where(np.isin(np.arange(len(crowd)), bought), crowd.codes.label, 0).astype("i4")
    np.testing.assert_allclose(expected("random", label=spoilt), expected("random"), atol=1e-3)


@pytest.mark.slow
def test_pairs_go_to_the_unknown_item_and_to_coders_who_have_not_judged_them():
    rows = [(coder, a, b, "first") for coder in "uv" for a, b in ("AB", "BC", "AC")] * 5
    pairs = pd.DataFrame(
        [*rows, ("w", "D", "B", "first")], columns=["coder", "first", "second", "label"]
    )
    table = next_labels(alma.fit(pairs, draws=500), 6).table
    asked = {frozenset(pair): coder for pair, coder in table["coder"].items()}
    assert "D" in table.index[0]
    assert len(asked) == 6
    assert asked[frozenset("BD")] != "w" == asked[frozenset("AB")]


@pytest.mark.slow
def test_chosen_pairs_rank_better_than_redundant_ones():
    data = alma.simulate("bradley_terry", items=20, coders=10, labels_per_item=10, seed=0)
    pairs = pd.concat([data.to_frame().drop(columns="gold")] * 3)
    options = {"strategy": ["information", "redundancy"], "budget": 90, "step": 30, "runs": 3}
    table = replay(alma.read(pairs, gold=data.gold), **options)
    accuracy = table[table["labels"] == 90].groupby("strategy")["accuracy"].mean()
    assert accuracy["information"] > accuracy["redundancy"]


@pytest.mark.slow
def test_adaptive_collection_on_rte(rte):
    table = replay(rte, budget=4000, step=200, runs=10)
    mean = table.pivot_table("accuracy", "labels", "strategy")
    assert mean["information"].max() >= 0.92 > mean["random"].max()


def test_pairs_that_share_no_item_tell_nothing_of_each_other():
    utility, first = np.random.default_rng(0).normal(0, 0.8, (200, 2000)), np.arange(0, 2000, 2)
    leads = Leads(utility, first, first + 1)
    judges = Judges(expit, np.array(1.0), np.array(0.0), np.array(0.0))
    pair, variance = list(leads.best_first(judges))[-1]
    assert variance == pytest.approx(leads.variance[pair], rel=0.1)
