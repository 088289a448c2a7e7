"""`aggregate` without a rule."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import alma_models as alma
from tests.helpers import RAGGED, read, table

COPIES = [f"copy{number}" for number in range(5)]


def simulated(accuracies, items=400, classes=2, seed=0, lured=0.0):
    """Items x coders of labels, and the truth. On a `lured` item, half the labels are one error."""
    rng = np.random.default_rng(seed)
    truth, shape = rng.integers(classes, size=(items, 1)), (items, len(accuracies))
    error = rng.integers(1, classes, shape) * (rng.random(shape) > list(accuracies.values()))
    falls = (rng.random((items, 1)) < lured) & (rng.random(shape) < 0.5)
    labels = (truth + np.where(falls, 1, error)) % classes
    return pd.DataFrame(labels, columns=list(accuracies)), pd.Series(truth[:, 0])


def long(wide, **options):
    rows = wide.rename_axis(index="item", columns="coder").stack().dropna().astype(int)
    return alma.read(rows.rename("label").reset_index(), **options)


def test_it_beats_the_vote_and_is_not_too_sure_where_coders_err_together():
    accuracies = dict(enumerate([0.95, 0.9, 0.85, 0.7, 0.6, 0.4, 0.35]))
    wide, truth = simulated(accuracies, items=3000, classes=3, lured=0.3)
    data = long(wide, gold=truth.to_dict())
    result = alma.aggregate(data)
    score, vote = alma.score(result, data), alma.score(alma.aggregate(data, "majority"), data)
    assert score.accuracy > vote.accuracy + 0.01
    assert score.log_loss < vote.log_loss
    # The tempering is sized for real crowds, which the models fit less well than they do this one.
    assert score.accuracy - 0.15 < result.labels["confidence"].mean() < score.accuracy
    assert score.coders["estimate"].corr(score.coders["accuracy"]) > 0.99
    pd.testing.assert_frame_equal(alma.aggregate(long(wide)).probabilities, result.probabilities)


def test_coders_who_are_shown_to_be_independent_are_trusted_in_full():
    wide, truth = simulated(dict.fromkeys("abcde", 0.75), items=4000)
    result = alma.aggregate(long(wide))
    exact = 1 / (1 + 3.0 ** (5 - 2 * wide.sum(axis=1)))
    assert (result.probabilities[1] - exact).abs().mean() < 0.02
    assert result.effective_coders > 4.7
    assert (result.labels["label"] == truth).mean() > 0.88


def test_two_separate_pairs_each_lean_their_way():
    labels = alma.aggregate(read("a:u=x a:v=x b:w=y b:z=y")).labels
    assert labels["label"].tolist() == ["x", "y"]
    assert labels["confidence"].between(0.7, 0.95).all()


def test_two_against_one_is_short_of_certain():
    labels = alma.aggregate(read("a:u=x a:v=x b:u=y b:v=y c:u=x c:v=x c:w=y")).labels
    assert labels.loc["c", "label"] == "x"
    assert 0.6 < labels.loc["c", "confidence"] < 0.9


def test_a_tie_is_flagged_in_any_order_and_repeats_break_it():
    for rows in ("a:u=x a:v=y", "a:v=y a:u=x"):
        assert alma.aggregate(read(rows)).labels.loc["a"].tolist() == [
            "x",
            pytest.approx(0.5),
            True,
        ]
    repeated = alma.aggregate(read("c:u=x c:u=x c:u=x c:v=y")).labels.loc["c"]
    separate = alma.aggregate(read("c:u=x c:w=x c:z=x c:v=y")).labels.loc["c"]
    assert repeated["label"] == "x"
    assert 0.5 < repeated["confidence"] < separate["confidence"]


def test_an_item_without_labels_has_its_groups_prevalence():
    rows = [f"{i}:{c}={'y' if i % 2 and i % 5 else 'x'}" for i in range(200) for c in "uv"]
    frame = table(" ".join([*rows, "200:u=", "201:u="]))
    frame["site"] = frame["item"].astype(int) % 2
    share = alma.aggregate(alma.read(frame)).probabilities["y"]
    assert share["200"] == share["201"] == pytest.approx(0.4, abs=0.02)
    share = alma.aggregate(alma.read(frame, group="site")).probabilities["y"]
    assert (share["200"], share["201"]) == pytest.approx((0, 0.8), abs=0.04)


def test_an_unused_class_is_kept_and_a_constant_coder_is_flagged():
    rows = " ".join(f"{i}:u=x {i}:v={'xy'[i % 2]} {i}:w={'xy'[i % 2]}" for i in range(8))
    result = alma.aggregate(read(rows, classes=["x", "y", "z"]))
    assert result.labels["label"].tolist() == list("xy" * 4)
    assert result.probabilities["z"].between(1e-6, 0.1).all()
    assert result.coders["flags"].str.contains("spammer").tolist() == [True, False, False]


def test_one_class_is_refused():
    with pytest.raises(alma.AlmaError, match="only one class, 'x'"):
        alma.aggregate(read("a:u=x a:v=x b:u=x"))


def test_labels_that_nobody_checks_are_kept_and_never_sure():
    labels = ["y" if item % 20 == 0 else "x" for item in range(2000)]
    rows = pd.DataFrame({"item": range(2000), "coder": np.arange(2000) % 7, "label": labels})
    result = alma.aggregate(rows)
    assert result.labels["label"].tolist() == labels
    assert result.labels["confidence"].groupby(labels).max()["y"] < 0.8
    assert (result.coders["flags"] == "too few labels").all()


def test_counted_patterns_equal_the_expanded_table():
    wide, _ = simulated({"u": 0.9, "v": 0.8, "w": 0.6, "z": 0.7}, lured=0.2)
    patterns = wide.value_counts().reset_index()
    rows = patterns.reset_index(names="item").melt(["item", "count"], None, "coder", "label")
    counted, whole = alma.aggregate(alma.read(rows, count="count")), alma.aggregate(long(wide))
    first = wide.reset_index().drop_duplicates(list(wide)).set_index(list(wide))["index"]
    same = first[pd.MultiIndex.from_frame(patterns[list(wide)])]
    np.testing.assert_allclose(counted.probabilities, whole.probabilities.loc[same], atol=1e-9)
    pd.testing.assert_frame_equal(counted.dependence, whole.dependence)
    pd.testing.assert_frame_equal(counted.coders, whole.coders)


@pytest.mark.parametrize("voters", [5, 3000])
def test_vote_counts_are_separate_voters(voters):
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=200)
    counts = rng.multinomial(voters, [rng.dirichlet(1 + 8 * np.eye(3)[k]) for k in truth])
    result = alma.aggregate(alma.read(counts, format="votes"))
    assert (result.probabilities.to_numpy().argmax(axis=1) == truth).mean() > 0.85
    assert result.labels["confidence"].mean() > 0.8
    assert 1.5 < result.effective_coders < result.coders_per_item == voters
    assert result.dependence.empty


def test_memory_follows_the_labels_with_many_coders_and_classes():
    rng = np.random.default_rng(0)
    item, truth = np.arange(3000).repeat(3), rng.integers(100, size=3000)
    label = np.where(rng.random(9000) < 0.8, truth[item], rng.integers(100, size=9000))
    rows = {"item": item, "coder": rng.integers(3000, size=9000), "label": label}
    data = alma.read(pd.DataFrame(rows), gold=dict(enumerate(truth)))
    tracemalloc.start()
    result = alma.aggregate(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(data.coders) * 100**2  # less than one matrix for each coder
    assert alma.score(result, data).accuracy > 0.9


def test_contributions_add_up_and_name_who_overruled_the_majority():
    wide, _ = simulated({"a": 0.97, "b": 0.97, "c": 0.6, "d": 0.6, "e": 0.6}, classes=3)
    data = long(wide)
    result = alma.aggregate(data)
    overruled, votes = result.overruled, data.votes()
    chosen = votes[np.arange(len(votes)), result.labels["label"]]
    assert set(overruled.index) == set(np.flatnonzero(chosen < votes.max(axis=1))) != set()
    shares = result.probabilities.loc[overruled.index].to_numpy()
    ours, theirs = (shares[range(len(shares)), overruled[name]] for name in ("label", "majority"))
    summed = result.contributions.groupby("item")["contribution"].sum()[overruled.index]
    np.testing.assert_allclose(summed + overruled["prior"], np.log(ours / theirs))
    assert overruled["prior"].abs().max() < 0.2  # the classes are equally common
    cast = result.contributions.join(
        overruled[["label", "majority"]].rename(columns={"label": "won"})
    )
    assert (cast.query("label == majority")["contribution"] < 0).all()
    assert (cast.query("label == won")["contribution"] > 0).all()
    size = cast["contribution"].abs().groupby(cast["coder"]).mean()
    assert size[["a", "b"]].min() > 2 * size[["c", "d", "e"]].max()
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def test_a_class_won_mostly_against_the_majority_is_pointed_out():
    wide, truth = simulated(dict.fromkeys("abcdefg", 0.95))
    wide[list("cdefg")] *= (np.random.default_rng(1).random((400, 5)) < 0.1).astype(int)
    with pytest.warns(alma.AlmaWarning, match="Most items labelled '1' had a majority for another"):
        result = alma.aggregate(long(wide))
    assert (result.labels["label"] == truth).mean() > 0.9


@pytest.mark.parametrize("others", [{}, {"u": 0.85, "v": 0.8, "w": 0.8}])
def test_copies_are_reported_and_once_grouped_add_no_certainty(others):
    wide, _ = simulated({"copy0": 0.75} | others, items=100)
    copied = long(wide.assign(**dict.fromkeys(COPIES, wide["copy0"])))
    with pytest.warns(alma.AlmaWarning, match="'copy0', 'copy1'.* nearly the same errors"):
        loose = alma.aggregate(copied)
    assert loose.cliques == (tuple(COPIES),)
    np.testing.assert_allclose(loose.dependence.head(10)[["agreement", "correlation"]], 1)
    assert loose.effective_coders < 1.1 + len(others)

    alone = alma.aggregate(long(wide))
    for groups in ([COPIES], dict.fromkeys(COPIES, "judge"), {"judge": COPIES}):
        grouped = alma.aggregate(copied, coder_groups=groups)
        np.testing.assert_allclose(grouped.probabilities, alone.probabilities, atol=1e-9)
        assert grouped.effective_coders == pytest.approx(alone.effective_coders)
        assert grouped.cliques == ()


def test_related_judges_lead_the_pairs_and_independent_ones_form_no_clique():
    wide, _ = simulated(dict.fromkeys("abcdef", 0.8), items=1000, classes=3)
    apart = alma.aggregate(long(wide))
    related = alma.aggregate(long(wide.assign(f=wide["e"].where(wide.index % 2 == 0, wide["f"]))))
    assert apart.cliques == ()
    assert apart.dependence["correlation"].max() < 0.2
    assert related.dependence.index[0] == ("e", "f")
    # The rest seem to err together too, against probabilities that are then hedged.
    first, *rest = related.dependence["correlation"]
    assert (first - np.mean(rest)) / (1 - np.mean(rest)) == pytest.approx(0.5, abs=0.1)
    assert related.effective_coders < 4.5 < 5 < apart.effective_coders


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([["u", "nobody"]], "name 'nobody', but the coders are 'u', 'v', 'w'"),
        ([["u", "v"], ["v", "w"]], "'v' more than once"),
        (["u", "v"], "takes lists of coders"),
        ("u", "takes lists of coders"),
    ],
)
def test_bad_groups_are_refused(groups, message):
    with pytest.raises(alma.AlmaError, match=message):
        alma.aggregate(read(RAGGED), coder_groups=groups)


@pytest.mark.parametrize(("items", "hidden_errors"), [(500, 0), (1500, 0.3)])
def test_known_answers_calibrate_in_either_direction(items, hidden_errors):
    """A few items cannot show that coders are independent, nor many that they share errors."""
    wide, seeming = simulated(dict.fromkeys("abc", 0.8), items=items)
    truth = (seeming + (np.random.default_rng(1).random(items) < hidden_errors)) % 2
    told = long(wide, gold=truth.to_dict(), known=truth[:300].to_dict())
    blind, result = alma.aggregate(long(wide)), alma.aggregate(told)
    assert (blind.calibrated_on, result.calibrated_on) == (0, 300)
    assert (result.labels["confidence"][:300] == 1).all()
    assert alma.score(result, told).log_loss < alma.score(blind, told).log_loss
    before, after = (each.labels["confidence"][300:].mean() for each in (blind, result))
    assert (after > before) == (not hidden_errors)


def test_corrections_are_too_few_to_count_or_get_a_notice():
    wide, _ = simulated(dict.fromkeys("abc", 0.8), items=300)
    wrong = 1 - wide.mode(axis=1)[0]
    blind, few = alma.aggregate(long(wide)), alma.aggregate(long(wide, known=wrong[:3].to_dict()))
    assert few.calibrated_on == 0
    np.testing.assert_allclose(few.probabilities[3:], blind.probabilities[3:], atol=0.05)
    np.testing.assert_allclose(few.coders["accuracy"], blind.coders["accuracy"], atol=0.07)
    with pytest.warns(alma.AlmaWarning, match="20 of the 20 known answers go against"):
        alma.aggregate(long(wide, known=wrong[:20].to_dict()))


def test_flags_find_each_kind_of_coder():
    accuracies = dict.fromkeys("abcde", 0.9) | {"spam": 0.5, "wrong": 0.15}
    wide, truth = simulated(accuracies)
    wide = wide.assign(leaning=np.maximum(truth, wide.index % 2), new=truth[:3])
    flags = alma.aggregate(long(wide)).coders["flags"]
    expected = {"spam": "spammer", "wrong": "adversarial", "leaning": "biased, strict"}
    assert flags[flags != ""].to_dict() == expected | {"new": "too few labels"}


def test_the_command_groups_coders_writes_every_table_and_loads_no_jax(tmp_path):
    table(RAGGED).to_csv(tmp_path / "labels.csv", index=False)
    script = (
        "import atexit, sys; atexit.register(lambda: print('jax' in sys.modules)); "
        "from alma_models.cli import main; main()"
    )
    arguments = [
        "aggregate",
        tmp_path / "labels.csv",
        "--group-coders",
        "u, v",
        "--out",
        tmp_path / "run",
    ]
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.split()[-1]) == (0, "False"), done.stderr
    names = "coders contributions dependence labels members overruled probabilities"
    assert sorted(path.stem for path in (tmp_path / "run").glob("[!.]*")) == names.split()
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "run" / "probabilities.csv", index_col=0),
        alma.aggregate(read(RAGGED), coder_groups=[["u", "v"]]).probabilities,
    )
