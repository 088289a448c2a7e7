import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import alma_models as alma
from alma_models.estimates import correction
from tests.estimates.judged import checked, holds, posts

ALIKE = {"shares": (0.2, 0.2), "false_alarms": (0.2, 0.2)}


def share(table, **options):
    return alma.estimate(table, judge="judge", known="human", **options).shares.loc["yes"]


def test_one_judge_gives_the_post_stratified_estimate():
    table = checked(posts(**ALIKE), range(400))
    known = table.dropna()
    rate = (known["human"] == "yes").groupby(known["judge"]).mean()
    said, sizes = table["judge"].value_counts(normalize=True), known["judge"].value_counts()
    variance = (said**2 * rate * (1 - rate) / sizes).sum() + said.prod() * np.ptp(rate) ** 2 / 4000
    found = share(table)
    assert found["estimate"] == pytest.approx(said @ rate, abs=0.002)
    assert found["high"] - found["low"] == pytest.approx(2 * 1.645 * variance**0.5, rel=0.06)


def test_a_useless_judge_leaves_the_binomial_interval():
    table = checked(posts(found=0.2, **ALIKE), range(300))
    yes = (table["human"] == "yes").sum()
    jeffreys = stats.beta(yes + 0.5, 300 - yes + 0.5).interval(0.8)
    np.testing.assert_allclose(share(table, level=0.8)[["low", "high"]], jeffreys, atol=0.004)


def test_a_sample_without_an_error_does_not_rule_errors_out():
    table = checked(posts(shares=(0, 0), false_alarms=(0, 0)), range(100))
    data = alma.read(table, coder=["judge"], known="human", classes=["no", "yes"])
    assert 0.008 < alma.estimate(data).shares.loc["yes", "high"] < 0.025  # Jeffreys's is .019


@pytest.mark.parametrize("known", [100, 400])
def test_an_unseen_class_has_an_upper_limit_between_jeffreys_and_the_exact_one(known):
    table = posts(0, 8000, (0.005, 0.005), (0.05, 0.05))
    chosen = table.index[table["truth"] == "no"][:known]
    found = alma.estimate(checked(table, chosen), judge="judge", known="human", sampling="random")
    jeffreys, exact = stats.beta(0.5, known + 0.5).ppf(0.95), 1 - 0.05 ** (1 / known)
    assert jeffreys < found.shares.loc["yes", "high"] < exact


def test_known_answers_undo_a_bias_against_one_group():
    table = checked(posts(), range(600))
    assert (table["judge"] == "yes").groupby(table["language"]).mean().diff()["en"] < -0.1
    found = alma.estimate(table, "language", judge="judge", known="human")
    gap = found.contrasts.loc["de", "en", "yes"]
    assert holds(gap, -0.1)
    assert gap["probability"] < 0.05
    drawn = found.draws["de", "yes"] - found.draws["en", "yes"]
    assert gap["difference"] == pytest.approx(drawn.mean())
    np.testing.assert_allclose(found.shares["estimate"].groupby("group").sum(), 1)


def test_every_way_to_give_groups_and_answers_agrees():
    table = checked(posts(items=400), range(80))
    usual = alma.estimate(table, "language", judge="judge", known="human").shares
    bare = alma.read(table, coder=["judge"])
    described = alma.read(table, coder=["judge"], known="human", features=["language"])
    for found in (
        alma.estimate(alma.read(table, coder=["judge"], known="human", group="language")),
        alma.estimate(bare, table["language"], known=table["human"].str.upper().dropna().to_dict()),
        alma.estimate(described, "language"),
    ):
        np.testing.assert_allclose(found.shares, usual)


def test_the_share_of_these_items_is_exact_when_all_are_known():
    table = checked(posts(items=200), range(200))
    truth = (table["truth"] == "yes").mean()
    np.testing.assert_allclose(share(table, finite=True), truth, atol=1e-9)
    assert np.ptp(share(table)) == pytest.approx(3.29 * (truth * (1 - truth) / 200) ** 0.5, rel=0.1)


def test_without_known_answers_it_says_what_it_assumes(crowd):
    usual, trusting = alma.estimate(crowd), alma.estimate(crowd, trust=np.inf)
    assert "random sample of 12 items" in repr(usual)
    assert "at their word" in repr(trusting)
    assert (np.ptp(usual.shares, axis=1) > 1.5 * np.ptp(trusting.shares, axis=1)).all()


def test_gold_plays_no_part(crowd):
    blind = replace(crowd, codes=crowd.codes._replace(gold=np.full(120, -1)))
    pd.testing.assert_frame_equal(alma.estimate(blind).shares, alma.estimate(crowd).shares)


def test_a_named_model_at_its_word_gives_its_own_prevalence(crowd_fit):
    found, own = alma.estimate(crowd_fit, trust=np.inf), crowd_fit.prevalence
    assert "the model dawid_skene" in repr(found)
    np.testing.assert_allclose(found.shares["estimate"], own["prevalence"], atol=0.01)
    assert (found.shares["low"] < own["prevalence_low"] + 0.01).all()
    np.testing.assert_allclose(found.shares, own, atol=0.04)


def test_counted_patterns_are_their_copies():
    table = checked(posts(**ALIKE), range(400))[["judge", "human"]]
    patterns = table.value_counts(dropna=False).reset_index()
    data = alma.read(patterns, coder=["judge"], known="human", count="count")
    found, usual = alma.estimate(data).shares.loc["yes"], share(table)
    assert found["estimate"] == pytest.approx(usual["estimate"], abs=0.015)
    assert holds(found, 0.2)
    assert np.ptp(found) == pytest.approx(np.ptp(usual), rel=0.3)


class TestAnswersThatAreNoRandomSample:
    TABLE = posts(items=20_000, **ALIKE)

    def of_each(self, column, yes, no):
        rows = self.TABLE.groupby(column).groups
        return checked(self.TABLE, [*rows["yes"][:yes], *rows["no"][:no]])

    def test_chosen_by_the_judges_label(self):
        table = self.of_each("judge", 500, 150)
        with pytest.warns(alma.AlmaWarning, match="no random sample: they differ in their labels"):
            found = share(table)
        rate = (table["human"].dropna() == "yes").groupby(table["judge"]).mean()
        expected = rate @ table["judge"].value_counts(normalize=True)
        assert found["estimate"] == pytest.approx(expected, abs=0.002)

    def test_chosen_by_the_true_class(self):
        table = self.of_each("truth", 300, 300)
        with pytest.warns(alma.AlmaWarning, match="chosen by their true class"):
            found = share(table)
        said = table["judge"] == "yes"
        false_alarms, found_rate = said.groupby(table["human"]).mean()
        rogan_gladen = (said[table["human"].isna()].mean() - false_alarms) / (
            found_rate - false_alarms
        )
        assert found["estimate"] == pytest.approx(rogan_gladen, abs=0.004)
        errors = [0.8**2 * 0.2 * 0.8 / 300, 0.2**2 * 0.9 * 0.1 / 300, 0.34 * 0.66 / 19_400]
        assert np.ptp(found) == pytest.approx(3.29 * sum(errors) ** 0.5 / 0.7, rel=0.15)

    def test_chosen_with_stated_chances(self):
        chance = self.TABLE["truth"].map({"yes": 0.1, "no": 0.02})
        chosen = self.TABLE.index[np.random.default_rng(1).random(20_000) < chance]
        table = checked(self.TABLE, chosen)
        assert holds(share(table, sampling=chance[chosen]), 0.2)
        assert share(table, sampling="random")["low"] > 0.3

    def test_corrections_count_for_their_own_items(self):
        wrong = self.TABLE.index[self.TABLE["judge"] != self.TABLE["truth"]][:60]
        with pytest.warns(alma.AlmaWarning, match="taken for corrections"):
            found = share(checked(self.TABLE, wrong))
        alone = alma.estimate(self.TABLE, judge="judge").shares.loc["yes"]
        np.testing.assert_allclose(found, alone, atol=0.03)

    def test_a_random_sample_gets_no_notice(self, recwarn):
        for seed in range(5):
            share(checked(posts(seed, 600), range(100)), by=None)
        assert not [w for w in recwarn if issubclass(w.category, alma.AlmaWarning)]


def test_the_mean_of_ratings_is_the_regression_estimate():
    rng = np.random.default_rng(0)
    group = np.arange(3000) % 2
    truth = rng.normal(50 + 4 * group, 10)
    table = pd.DataFrame({"judge": truth / 20 + rng.normal(0, 0.3, 3000) + 0.5 * group})
    known = pd.Series(truth[:400])
    data = alma.read(table, coder=["judge"], kind="ratings")
    found = alma.estimate(data, pd.Series(group), known=known)
    slope, intercept = np.polyfit(table["judge"][:400], known, 1)
    line = slope * table["judge"] + intercept
    error = np.hypot((known - line[:400]).std() / 400**0.5, line.std() / 3000**0.5)
    assert found.shares is None
    assert found.overall["estimate"].item() == pytest.approx(line.mean(), abs=0.05)
    assert np.ptp(found.overall.to_numpy()) == pytest.approx(3.29 * error, rel=0.08)
    assert holds(found.contrasts.loc[0, 1], -4)


def test_each_class_of_a_label_set_has_its_own_share():
    rng = np.random.default_rng(0)
    truth = rng.random((1500, 2)) < [0.6, 0.7]
    said = truth | (rng.random((1500, 2)) < 0.5)
    cells = [[("a", "b")[k] for k in np.flatnonzero(row)] for row in (*said, *truth[:300])]
    table = pd.DataFrame({"item": range(1500), "coder": "llm", "label": cells[:1500]})
    data = alma.read(table, kind="label_sets", known=dict(enumerate(cells[1500:])))
    found = alma.estimate(data, pd.Series(np.arange(1500) % 2))
    post_stratified = said.mean(axis=0) * truth[:300].sum(axis=0) / said[:300].sum(axis=0)
    np.testing.assert_allclose(found.overall["estimate"], post_stratified, atol=0.005)
    assert found.shares.index.tolist() == [(0, "a"), (0, "b"), (1, "a"), (1, "b")]
    assert found.known == 300


def test_many_rows_are_bootstrapped_like_few(monkeypatch):
    rng = np.random.default_rng(0)
    rows, counts = rng.exponential(size=(3000, 2)) @ [[1, 1], [0, 1]], rng.integers(1, 5, 3000)
    monkeypatch.setattr(correction, "_CHUNK", 1000)
    mean, draws = correction._bootstrap_mean(rows.__getitem__, np.arange(3000), counts, rng, 4000)
    np.testing.assert_allclose(mean, np.average(rows, axis=0, weights=counts))
    np.testing.assert_allclose(
        np.cov(draws.T), np.cov(rows.T, fweights=counts) / counts.sum(), rtol=0.15
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"known": {999: "x"}}, "1 item that the labels lack: '999'"),
        ({"known": {0: "maybe"}}, "have 'maybe', but the classes are 'x', 'y', 'z'"),
        ({"known": "human"}, "mapping or a Series"),
        ({"by": "language"}, "no column 'language'"),
        ({"by": {n: n for n in range(120)}}, "120 groups"),
        ({"level": 95}, "such as 0.95"),
        ({"trust": 0}, "above 0"),
        ({"sampling": "stratified"}, "Unknown sampling"),
        ({"known": {0: "x"}, "sampling": "class"}, "'y', 'z' has none"),
        ({"known": {0: "x", 1: "x"}, "sampling": {0: 0.5}}, "has none for '1'"),
    ],
)
def test_bad_input_is_named(crowd, options, message):
    with pytest.raises(alma.AlmaError, match=message):
        alma.estimate(crowd, **options)


def test_a_consensus_is_refused(crowd):
    with pytest.raises(alma.AlmaError, match="Pass the data"):
        alma.estimate(alma.aggregate(crowd))


def test_users_text_stays_text():
    table = posts(items=200).replace({"de": "<b>$x\x1b"})
    found = alma.estimate(table, "language", judge="judge")
    assert "<b>" not in found._repr_html_()
    assert "\x1b" not in repr(found)
    alma.plots.estimate(found).figure.canvas.draw()


def test_class_labels_need_no_jax():
    code = (
        "import sys, pandas as pd, alma_models as alma;"
        "data = alma.read(pd.DataFrame({'a': [0, 1, 1], 'b': [0, 1, 0]}), coder=['a', 'b']);"
        "alma.estimate(data); alma.evaluate(['a'], data); sys.exit('jax' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("share_of", [0.02, 0.98])
def test_a_rare_class_is_not_inflated_by_calibration(share_of):
    rng = np.random.default_rng(0)
    truth = rng.random(3000) < share_of
    coders = pd.DataFrame({name: truth ^ (rng.random(3000) < 0.05) for name in "abcde"})
    found = alma.estimate(coders, judge=list(coders)).shares
    assert found.loc[True, "estimate"] == pytest.approx(truth.mean(), abs=0.012)


def test_a_group_without_known_answers_is_named_and_keeps_its_own_labels():
    table = posts(shares=(0.1, 0.6), false_alarms=(0.02, 0.02), found=0.98)
    table = checked(table, range(0, 400, 2))
    with pytest.warns(alma.AlmaWarning, match="No known answer is in the groups 'en'"):
        found = alma.estimate(table, "language", judge="judge", known="human", sampling="random")
    assert found.shares.loc[("en", "yes"), "estimate"] == pytest.approx(0.6, abs=0.04)


def test_unequal_chances_make_the_answers_worth_fewer():
    table = checked(posts(found=0.5, false_alarms=(0.5, 0.5), shares=(0.5, 0.5)), range(200))
    chances = pd.Series(np.where(np.arange(200) < 100, 0.01, 0.9))
    weights = 1 / chances
    worth = weights.sum() ** 2 / (weights**2).sum()
    found = share(table, sampling=chances)
    assert found["high"] - found["low"] == pytest.approx(2 * 1.645 * 0.5 / worth**0.5, rel=0.1)


@pytest.mark.parametrize(("judge", "human"), [(bool, float), (int, object)])
def test_true_and_false_are_one_and_zero(judge, human):
    table = posts(items=300)[["judge", "truth"]] == "yes"
    alike = share(checked(table.replace({True: "yes", False: "no"}), range(100)))
    mixed = checked(table.astype({"judge": judge, "truth": human}), range(100))
    found = alma.estimate(mixed, judge="judge", known="human").shares.iloc[1]
    np.testing.assert_allclose(found, alike)


def test_scores_are_not_taken_for_classes():
    table = pd.DataFrame({"judge": np.arange(50) / 7})
    with pytest.raises(alma.AlmaError, match="kind='ratings'"):
        alma.estimate(table, judge="judge")
    assert holds(alma.estimate(table, judge="judge", kind="ratings").means.iloc[0], 3.5)


def test_groups_that_differ_only_in_spelling_are_pointed_out(crowd):
    groups = pd.Series(np.resize(["en", "EN ", "de"], len(crowd.items)), crowd.items)
    with pytest.warns(alma.AlmaWarning, match="kept apart"):
        alma.estimate(crowd, by=groups)
