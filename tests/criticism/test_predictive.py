"""Apart from caries, the data here are simulated or made up."""

import itertools
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy.stats import binom

import alma_models as alma
from alma_models.criticism import misfit
from alma_models.criticism.predictive import overall_p_value
from alma_models.kinds.classes import checks as statistics
from tests.helpers import draws, read


def from_matrix(labels, **options):
    """Items x coders."""
    item, coder = np.indices(labels.shape).reshape(2, -1)
    rows = pd.DataFrame({"item": item, "coder": coder, "label": labels.ravel()})
    return alma.read(rows, **options)


def noisy(rng, items, coders, accuracy=0.8):
    return rng.integers(2, size=(items, 1)) ^ (rng.random((items, coders)) > accuracy)


@pytest.fixture(scope="module")
def easy_and_hard():
    rng = np.random.default_rng(0)
    unanimous = np.repeat(np.arange(80)[:, None] % 2, 5, axis=1)
    return from_matrix(np.vstack([unanimous, rng.integers(2, size=(20, 5))]))


@pytest.fixture(scope="module")
def misfitted(easy_and_hard):
    return alma.fit(easy_and_hard, method="gibbs")


def test_votes_show_the_misfit(misfitted):
    check = alma.predictive_check(misfitted, "votes")
    assert check.p_value < misfit.ALARM
    assert check.table.loc["80-89%", "observed"] < check.table.loc["80-89%", "low"]
    diagnosis = alma.diagnose(misfitted)
    assert diagnosis.reliable
    assert list(diagnosis.misfit) == ["votes"]
    assert diagnosis.try_next == ("carpenter", "glad", "random_effects")
    assert "votes per item" in repr(diagnosis)
    assert "glad" in diagnosis.verdict
    assert diagnosis.predictive["votes"].table.equals(check.table)


def test_the_summary_says_what_the_checks_have_found(misfitted, tmp_path):
    diagnosed, reported = replace(misfitted), replace(misfitted)
    assert "not been checked against the data. alma.diagnose(fit)" in repr(diagnosed)
    words = alma.diagnose(diagnosed).misfit["votes"]
    alma.write_report(reported, tmp_path / "report.html")
    for fit in (diagnosed, reported):
        assert words in repr(fit)
        assert "not been checked" not in repr(fit)
        assert "Misfit in votes per item" in fit._repr_html_()


def test_the_fitted_model_is_not_advised(misfitted):
    diagnosis = alma.diagnose(replace(misfitted, model_name="glad"))
    assert diagnosis.try_next == ("carpenter", "random_effects")


def test_a_leaning_coder_is_named():
    labels = noisy(np.random.default_rng(0), 100, 5)
    labels[:60, 3] = 1
    diagnosis = alma.diagnose(alma.fit(from_matrix(labels), "pooled", method="vb"))
    assert "'3' says" in diagnosis.misfit["labels"]
    assert diagnosis.try_next[0] == "dawid_skene"


def test_one_copyist_among_many_is_named():
    labels = noisy(np.random.default_rng(0), 150, 15, 0.75)
    labels[:, 9] = labels[:, 4]
    diagnosis = alma.diagnose(alma.fit(from_matrix(labels), method="vb"))
    assert "'4' and '9' agree 100.0%" in diagnosis.misfit["pairs"]
    assert "subtypes" in diagnosis.try_next


def test_a_prior_that_holds_coders_back_is_told_from_difficulty():
    priors = {"accuracy": 0.97, "strength": 200, "prevalence": 10}
    data = alma.simulate(items=200, coders=200, labels_per_item=5, priors=priors)
    diagnosis = alma.diagnose(alma.fit(data, "dawid_skene", method="vb"))
    assert "prior on accuracy" in diagnosis.misfit["votes"]
    assert diagnosis.try_next[0] == "hierarchical"


def test_a_true_model_passes_and_the_tables_match_loops(crowd, crowd_fit):
    diagnosis = alma.diagnose(crowd_fit)
    assert (diagnosis.misfit, diagnosis.try_next) == ({}, ())
    rows = crowd.to_frame()
    wide = rows.pivot(index="item", columns="coder", values="label")
    prevalence, confusion = draws(crowd_fit, "prevalence"), draws(crowd_fit, "confusion")

    for a, b in itertools.combinations(wide, 2):
        both, row = wide[[a, b]].dropna(), diagnosis.predictive["pairs"].table.loc[a, b]
        assert (row["total"], row["observed"]) == (len(both), (both[a] == both[b]).mean())
        exact = np.einsum("sc,scl,scl->s", prevalence, confusion[:, a], confusion[:, b]).mean()
        assert row["replicated"] == pytest.approx(exact, abs=0.025)  # 4 Monte Carlo errors

    table = diagnosis.predictive["labels"].table
    shares = pd.crosstab(rows["coder"], rows["label"], normalize="index")
    np.testing.assert_allclose(table["observed"], shares.to_numpy().ravel())
    exact = np.einsum("sc,sjcl->jl", prevalence, confusion) / len(prevalence)
    np.testing.assert_allclose(table["replicated"], exact.ravel(), atol=0.016)

    leading = rows.groupby("item")["label"].agg(lambda x: x.value_counts().max())
    votes = diagnosis.predictive["votes"].table["observed"]
    assert list(votes.index) == ["30-39%", "60-69%", "100%"]
    np.testing.assert_allclose(votes, leading.value_counts(normalize=True).sort_index())


def test_ragged_votes_and_repeats():
    data = read("a:u=x a:v=x b:u=x b:v=y c:u=x c:u=x c:v=y c:w=z d:u=x e:u=y e:v=y e:w=x")
    table = alma.predictive_check(data).table
    assert table["observed"][lambda x: x > 0].to_dict() == {
        "50-59%": 0.5,
        "60-69%": 0.25,
        "100%": 0.25,
    }
    with pytest.raises(alma.AlmaError, match="no two coders share 10 items"):
        alma.predictive_check(data, "pairs")
    # Ten comparisons on one item are not ten shared items.
    with pytest.raises(statistics.Inapplicable):
        statistics.pairs(read("a:u=x " * 10 + "a:v=x"))


def test_counted_patterns_replicate_as_separate_items():
    patterns = pd.DataFrame({"u": [0, 1, 0], "v": [0, 1, 1], "count": [150, 150, 100]})
    sharp = alma.models.pooled(accuracy=0.9, strength=1e6)
    row = alma.predictive_check(alma.read(patterns, format="patterns"), model=sharp).table.loc[
        "100%"
    ]
    assert (row["total"], row["observed"]) == (400, 0.75)
    exact = binom(400, 0.9**2 + 0.1**2).ppf([0.05, 0.95]) / 400
    np.testing.assert_allclose([row["low"], row["high"]], exact, atol=0.008)


def test_known_answers_hold_in_the_replicates():
    data = from_matrix(noisy(np.random.default_rng(0), 100, 2), known=dict.fromkeys(range(100), 1))
    sharp = alma.models.pooled(accuracy=0.9, strength=1e6)
    table = alma.predictive_check(data, "labels", model=sharp).table
    np.testing.assert_allclose(table["replicated"], [0.1, 0.9, 0.1, 0.9], atol=0.01)


def test_a_fits_prior_is_that_of_its_data_and_model(crowd, crowd_fit):
    before, after = alma.predictive_check(crowd), alma.predictive_check(crowd_fit, prior=True)
    assert before.prior
    assert before.table.equals(after.table)
    assert not before.table.equals(alma.predictive_check(crowd, seed=1).table)
    # Under rows of Dirichlet(4, 1, 1), three coders all agree with this probability.
    exact = (4 / 6) ** 3 + 2 * (1 / 6) ** 3
    assert before.table.loc["100%", "replicated"] == pytest.approx(exact, abs=0.015)


def by_item(design, labels=None):
    with design.plates("item"):
        right = numpyro.sample("right", dist.Beta(2, 2))
    rows = jnp.where(jnp.eye(2) > 0, right[:, None, None], 1 - right[:, None, None])
    weights, emissions = jnp.log(jnp.full((2, 1), 0.5)), jnp.log(rows)[:, :, None]
    numpyro.sample("label", alma.LatentClass(design, weights, emissions, design.item), obs=labels)


@pytest.fixture(scope="module")
def own_fit(easy_and_hard):
    return alma.fit(easy_and_hard, by_item, method="svi")


def test_a_fit_reopened_without_its_code_is_still_diagnosed(own_fit, tmp_path):
    own_fit.save(tmp_path / "fit.nc")
    diagnosis = alma.diagnose(alma.open_fit(tmp_path / "fit.nc"))
    assert (diagnosis.reliable, diagnosis.predictive) == (True, {})
    assert "open_fit(path, model=by_item)" in diagnosis.verdict


def test_item_sites_are_drawn_afresh(own_fit):
    check = alma.predictive_check(own_fit)
    # Twice the fifth moment of Beta(2, 2). At the fitted values it would be over .35.
    assert check.table.loc["100%", "replicated"] == pytest.approx(2 * 6 / 56, abs=0.01)


def by_position(design, labels=None):
    """Items from the 50th on are of class 1 and the others of class 0, and nobody errs."""
    numpyro.sample("unused", dist.Normal())
    prevalence = jnp.eye(2)[(np.arange(100) >= 50).astype(int)]
    numpyro.sample(
        "label", alma.LatentClass.from_confusion(design, prevalence, jnp.eye(2)), obs=labels
    )


def test_a_sample_of_items_keeps_what_the_model_knows_of_them():
    data = from_matrix(np.repeat(np.arange(100)[:, None] // 50, 2, axis=1))
    check = alma.predictive_check(data, "labels", model=by_position, items=31)
    assert (check.table["total"] == 31).all()
    np.testing.assert_allclose(check.table["replicated"], check.table["observed"])
    assert "31 of the 100 items" in repr(check)


def test_crowded_items_limit_the_pairs(crowd, monkeypatch):
    monkeypatch.setattr(statistics, "_MOST_COMPARISONS", 200)
    found = statistics.pairs(crowd)
    assert found.notes == ("Pairs were formed among the busiest 4 coders.",)
    assert set(np.ravel(found.rows.tolist())) == set(np.argsort(-crowd.usage().sum(axis=1))[:4])


def test_vote_counts_get_advice_that_they_can_follow(easy_and_hard):
    counted = alma.diagnose(alma.fit(alma.read(easy_and_hard.votes(), format="votes"), method="vb"))
    assert list(counted.predictive) == list(counted.misfit) == ["votes"]
    assert "do not say who voted" in counted.verdict
    assert counted.try_next == ("item_difficulty",)


def test_the_checks_run_once_and_only_when_read(misfitted, monkeypatch):
    calls = []
    monkeypatch.setattr(misfit, "run_checks", lambda *args: calls.append(1) or ({}, {}))
    diagnosis = alma.diagnose(misfitted)
    assert diagnosis.reliable
    assert "converged" in repr(alma.diagnose(misfitted, predictive=False))
    assert not calls
    assert diagnosis.verdict in repr(diagnosis)
    assert calls == [1]


def test_the_overall_p_value_is_uniform_when_the_data_are_one_more_replicate():
    rng = np.random.default_rng(0)
    values = np.array([overall_p_value(rng.poisson(30, (100, 20))) for _ in range(1000)])
    for level in (0.1, 0.5):
        assert np.mean(values <= level) == pytest.approx(level, abs=3 * np.sqrt(level / 1000))


def test_the_dentists_err_together(data_dir):
    """Caries is the textbook case of labels that are not independent given the class."""
    assert "votes" in alma.diagnose(alma.fit(alma.load("caries"), method="vb")).misfit


def test_mistakes_are_explained(crowd, crowd_fit):
    with pytest.raises(alma.AlmaError, match="Did you mean 'votes'"):
        alma.predictive_check(crowd_fit, "vote")
    with pytest.raises(alma.AlmaError, match=r"pass fit\.data"):
        alma.predictive_check(crowd_fit, model="mace")
    with pytest.raises(alma.AlmaError, match="not a Consensus"):
        alma.predictive_check(alma.aggregate(crowd, "majority"))


@pytest.mark.slow
@pytest.mark.parametrize("model", ["glad", "random_effects"])
def test_the_advice_for_a_misfit_of_the_votes_helps(easy_and_hard, model):
    """glad's p is about .035, which the usual few replicates cannot tell from the alarm."""
    check = alma.predictive_check(alma.fit(easy_and_hard, model), "votes", replicates=4000)
    assert check.p_value > misfit.ALARM


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "method", "design"),
    [
        ("dawid_skene", "gibbs", {"items": 200, "coders": 8, "classes": 3}),
        ("dawid_skene", "vb", {"items": 300, "coders": 60}),
        ("dawid_skene", "map", {"items": 200, "coders": 8}),
        ("mace", "vb", {"items": 200, "coders": 10, "classes": 4}),
        ("carpenter", "map", {"items": 200, "coders": 8}),
    ],
)
def test_false_alarms_are_rare(model, method, design):
    alarms = []
    for seed in range(50):
        fit = alma.fit(alma.simulate(model, seed=seed, **design), model, method=method, draws=200)
        alarms.append(list(alma.diagnose(fit, seed=seed).misfit))
    # The promise is "rarely": a rate of 2% would give more than 3 of 50 once in 50 times.
    assert sum(map(bool, alarms)) <= 3, alarms
