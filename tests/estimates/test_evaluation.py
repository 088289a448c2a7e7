import numpy as np
import pandas as pd
import pytest
from seqeval import metrics as seqeval
from sklearn import metrics

import alma_models as alma
from alma_models.cli import main
from tests.arguments import SAVED
from tests.estimates.judged import holds


def noisy(truth, accuracy, rng, classes=3):
    slip = rng.integers(1, classes, len(truth))
    return np.where(rng.random(len(truth)) < accuracy, truth, (truth + slip) % classes)


@pytest.fixture(scope="module")
def study():
    """Simulated: four coders who are 80% right, and three systems."""
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 1500, p=[0.5, 0.3, 0.2])
    coders = pd.DataFrame({name: noisy(truth, 0.8, rng) for name in "abcd"})
    systems = pd.DataFrame({f"s{n}": noisy(truth, n / 100, rng) for n in (60, 95, 80)})
    return alma.read(coders, coder=list("abcd")), systems, pd.Series(truth), coders


@pytest.fixture(scope="module")
def found(study):
    return alma.evaluate(study[1], study[0])


@pytest.mark.parametrize("positive", [None, 2])
def test_with_every_answer_known_the_scores_are_scikit_learns(study, positive):
    data, systems, truth, _ = study
    table = alma.evaluate(systems, data, known=truth, positive=positive, against_coders=False)
    for name, said in systems.items():
        labels = None if positive is None else [positive]
        usual = metrics.precision_recall_fscore_support(truth, said, labels=labels, average="macro")
        expected = [metrics.accuracy_score(truth, said), *usual[:3]]
        np.testing.assert_allclose(table.metrics.loc[name, "estimate"], expected, atol=0.002)


def test_contrasts_are_paired(study):
    data, systems, truth, _ = study
    twin = systems["s80"].where(systems.index >= 60, truth)
    pair = pd.DataFrame({"twin": twin, "s80": systems["s80"]})
    table = alma.evaluate(pair, data, known=truth, against_coders=False)
    gain = (twin == truth).astype(int) - (systems["s80"] == truth)
    row = table.contrasts.loc["twin", "s80"]
    assert row["difference"] == pytest.approx(gain.mean(), abs=3e-4)
    assert row["high"] - row["low"] == pytest.approx(3.29 * gain.sem(), rel=0.25)
    assert table.scores["best"].tolist() == pytest.approx([1, 0], abs=0.01)


def test_without_known_answers_the_intervals_reach_a_good_systems_accuracy(study, found):
    _, systems, truth, _ = study
    assert found.scores.index.tolist() == ["s95", "s80", "s60"]
    assert found.scores["estimate"]["s95"] < 0.92
    for name, row in found.scores.iterrows():
        assert holds(row, (systems[name] == truth).mean())


def test_a_system_as_good_as_a_coder_is_level_with_one(found):
    gaps = found.replacement
    assert gaps["difference"]["s80"] == pytest.approx(0, abs=0.025)
    assert gaps["probability"]["s95"] > 0.9 > 0.1 > gaps["probability"]["s60"]
    assert found.by_coder.loc["s80"].index.tolist() == list("abcd")
    by_coder = found.by_coder["difference"].groupby("system").mean()
    np.testing.assert_allclose(by_coder[gaps.index], gaps["difference"], atol=1e-3)


def test_with_known_answers_a_coder_who_is_left_out_gets_their_true_accuracy(study):
    data, systems, truth, coders = study
    scores = alma.evaluate(systems["s95"], data, known=truth).by_coder["coder_score"]
    np.testing.assert_allclose(scores, coders.eq(truth, axis=0).mean(), atol=0.002)


def test_a_system_among_the_coders_has_no_vote(study, found):
    _, systems, _, coders = study
    table = coders.join(systems)
    together = alma.read(table, coder=list(table))
    named = alma.evaluate(list(systems), together, against_coders=False)
    np.testing.assert_allclose(named.scores["estimate"], found.scores["estimate"], atol=0.004)
    with pytest.warns(alma.AlmaWarning, match="taken to be the same"):
        copied = alma.evaluate(systems.add_prefix("my "), together, against_coders=False)
    np.testing.assert_allclose(copied.scores, named.scores)
    with pytest.raises(alma.AlmaError, match="nothing to score against"):
        alma.evaluate(list(table), together)


def test_every_form_of_predictions_agrees(study, tmp_path):
    data, systems, _, _ = study
    systems = systems[:200]
    wide = systems.rename_axis("item").reset_index()
    wide.sample(frac=1, random_state=0).to_csv(tmp_path / "wide.csv", sep=";", index=False)
    long = wide.melt("item", var_name="model", value_name="answer")
    long.to_csv(tmp_path / "long.csv", index=False)
    usual = alma.evaluate(systems, data, against_coders=False).scores
    assert (usual["items"] == 200).all()
    record = alma.read(wide, coder=list(systems))
    for given in (wide, long, systems.to_dict(), record, *tmp_path.iterdir()):
        scores = alma.evaluate(given, data, against_coders=False).scores
        np.testing.assert_allclose(scores["estimate"], usual["estimate"], atol=0.005)


def test_a_system_that_skips_items_is_pointed_out(study):
    data, systems, _, _ = study
    found = alma.evaluate(systems.assign(s60=systems["s60"][:99]), data, against_coders=False)
    assert found.scores["items"]["s60"] == 99
    assert "'s60' left some out" in repr(found)


@pytest.mark.parametrize(
    ("predictions", "options", "message"),
    [
        (pd.Series({0: "x", "ghost": "y"}), {}, "1 item that the labels lack: 'ghost'"),
        (pd.DataFrame({"gpt": ["x", "unsure"]}), {}, "of 'gpt' have 'unsure', but the classes"),
        (pd.Series(["x", "y"], [0, 0]), {}, "'0' more than once"),
        (pd.DataFrame({"gpt": [None, None]}), {}, "'gpt' are empty"),
        (np.array(["x", "y"]), {}, "which item each is of"),
        (["gpt"], {}, "'gpt' is not among"),
        ([0], {"metric": "f2"}, "Did you mean 'f1'|Choose from"),
        ([0], {"positive": "w"}, "have 'w'"),
    ],
)
def test_bad_input_is_named(crowd, predictions, options, message):
    with pytest.raises(alma.AlmaError, match=message):
        alma.evaluate(predictions, crowd, **options)


class TestSpans:
    @pytest.fixture
    def fit(self):
        return alma.open_fit(SAVED / "format1-sequences.nc")

    def by_sequence(self, tags):
        return {name: own.tolist() for name, own in tags.groupby(level=0)}

    def test_the_expected_precision_is_the_mean_probability_of_its_spans(self, fit):
        tags = self.by_sequence(fit.labels["label"])
        found = alma.evaluate({"own": tags}, fit, trust=np.inf).metrics.loc["own", "estimate"]
        right = fit.spans.query("chosen")["probability"]
        assert found["precision"] == pytest.approx(right.mean(), abs=0.01)
        assert found["recall"] == pytest.approx(
            right.sum() / fit.spans["probability"].sum(), abs=0.01
        )

    @pytest.mark.slow
    def test_with_every_answer_known_the_scores_are_seqevals(self):
        drawn = alma.simulate("bsc", items=400, coders=4, labels_per_item=4, length=8, seed=1)
        table = drawn.to_frame()
        data = alma.read(table, kind="sequences", known="gold")
        found = alma.evaluate([0], data, against_coders=True)
        own = table.query("coder == 0").groupby("sequence")
        gold, said = (own[column].agg(list).tolist() for column in ("gold", "label"))
        expected = [
            f(gold, said) for f in (seqeval.precision_score, seqeval.recall_score, seqeval.f1_score)
        ]
        np.testing.assert_allclose(found.metrics["estimate"], expected, atol=0.005)
        np.testing.assert_allclose(found.by_coder["score"], expected[2], atol=0.005)

    def test_bad_tags_are_named(self, fit):
        tags = self.by_sequence(fit.labels["label"])
        first = next(iter(tags))
        with pytest.raises(alma.AlmaError, match="one tag for each token"):
            alma.evaluate({"own": tags | {first: [*tags[first], "O"]}}, fit)
        with pytest.raises(alma.AlmaError, match="'B-PLANET'"):
            alma.evaluate({"own": tags | {first: ["B-PLANET"] * len(tags[first])}}, fit)
        with pytest.raises(alma.AlmaError, match="metric of spans"):
            alma.evaluate({"own": tags}, fit, "accuracy")


def test_the_commands_write_their_tables_beside_each_other(study, tmp_path, monkeypatch, capsys):
    _, systems, truth, coders = study
    monkeypatch.chdir(tmp_path)
    table = coders[:200].assign(human=truth[:50], half=np.arange(200) % 2).rename_axis("item")
    table.to_csv("labels.csv")
    systems[:200].rename_axis("item").to_csv("systems.csv")
    for line in (
        "estimate labels.csv --judge a --known human --by half --level 0.8",
        "evaluate labels.csv --coder a --coder b --predictions systems.csv",
        "estimate labels.csv --judge a --known human",
    ):
        with pytest.raises(SystemExit, match="0"):
            main([*line.split(), "--out", "run"])
    assert "with 80% intervals" in capsys.readouterr().out
    expected = alma.estimate(table, judge="a", known="human").shares
    np.testing.assert_allclose(pd.read_csv("run/estimate.csv", index_col=0), expected, atol=1e-4)
    written = {path.name for path in (tmp_path / "run").iterdir()}
    assert {"estimate.png", "evaluation.png", "evaluation.csv", "replacement.csv"} <= written
    assert "estimate_contrasts.csv" not in written  # it was of the earlier estimate


def test_the_report_has_the_shares_and_what_it_is_given(default_fit, crowd, tmp_path):
    scored = alma.evaluate(crowd.gold.rename("<oracle>"), crowd, level=0.5, against_coders=False)
    planned = alma.plan(None, 100, 1, 0, width=0.9, simulations=2)
    alma.write_report(default_fit, tmp_path / "page.html", include=[scored, planned])
    page = (tmp_path / "page.html").read_text("utf-8")
    assert f"{alma.estimate(default_fit).shares['high'].iloc[0]:.1%}" in page
    assert "&lt;oracle&gt;" in page
    assert "are 50% intervals" in page
    assert f"{planned.table['width_high'].iloc[0]:.1%}" in page
    with pytest.raises(alma.AlmaError, match="include= takes"):
        alma.write_report(default_fit, tmp_path / "page.html", include=[crowd])


def test_items_that_no_coder_labelled_are_left_out(study):
    _, systems, _, coders = study
    table = coders.where(pd.Series(coders.index < 700), axis=0).join(systems["s95"])
    found = alma.evaluate("s95", alma.read(table, coder=list(table)), against_coders=False)
    assert found.scores.loc["s95", "items"] == 700
    assert holds(found.scores.loc["s95"], 0.95)
    assert "Left out: 800 items" in str(found)


def test_one_judge_is_scored_by_known_answers_alone(study):
    _, systems, truth, _ = study
    data = alma.read(systems[["s80"]], coder=["s80"], known=truth[:300])
    score, right = alma.evaluate("s80", data).scores.iloc[0], (systems["s80"] == truth)[:300].mean()
    assert score["estimate"] == pytest.approx(right, abs=0.015)
    error = (right * (1 - right) / 300) ** 0.5
    assert score["high"] - score["low"] == pytest.approx(2 * 1.645 * error, rel=0.15)


def test_a_contrast_is_of_the_items_that_both_answered(study):
    data, systems, truth, _ = study
    pair = pd.DataFrame({"all": systems["s80"]})
    pair["easy"] = pair["all"].where(pair["all"] == truth)
    found = alma.evaluate(pair, data, against_coders=False)
    assert found.scores.loc["easy", "estimate"] > found.scores.loc["all", "estimate"] + 0.1
    assert found.contrasts["difference"].abs().max() < 1e-9


def test_an_item_column_in_any_order_names_the_items(study):
    data, systems, _, _ = study
    shuffled = systems.rename_axis("item").reset_index().sample(frac=1, random_state=0)
    scores = [alma.evaluate(p, data, against_coders=False).scores for p in (systems, shuffled)]
    pd.testing.assert_frame_equal(*scores)


def test_a_mistyped_coder_is_not_taken_for_a_file(study):
    with pytest.raises(alma.AlmaError, match="neither a file nor one of the coders"):
        alma.evaluate("aa", study[0])


@pytest.mark.parametrize("keys", [["item"], ["page", "line"]])
def test_known_answers_may_come_in_a_file(study, tmp_path, keys):
    _, _, truth, coders = study
    names = pd.DataFrame({"item": truth.index, "page": truth.index // 7, "line": truth.index % 7})
    rows = coders.join(names[keys]).melt(keys, var_name="coder", value_name="label")
    answers = names[keys].assign(expert=truth).sample(60, random_state=0)
    answers.to_csv(path := tmp_path / "answers.csv", index=False, sep=";")
    late = alma.evaluate(["a"], alma.read(rows, item=keys), known=str(path))
    early = alma.evaluate(["a"], alma.read(rows, item=keys, known=path))
    assert late.known == 60
    pd.testing.assert_frame_equal(late.scores, early.scores)
    assert "left out in turn are 'b', 'c', 'd'" in str(late)
