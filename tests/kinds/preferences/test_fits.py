"""Fits of comparisons and best-worst choices, and all that follows them."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist, pdist
from scipy.special import expit
from scipy.stats import beta, norm

import alma_models as alma
from alma_models.cli import main
from tests.kinds.preferences.test_choices import table

MODELS = alma.models


def test_map_equals_choix():
    choix = pytest.importorskip("choix")
    rng = np.random.default_rng(0)
    truth, pairs = rng.normal(size=60), np.array([rng.permutation(60)[:2] for _ in range(500)])
    pairs = np.where(
        rng.random((500, 1)) < expit(truth[pairs] @ [[1], [-1]]), pairs, pairs[:, ::-1]
    )
    data = alma.read(pd.DataFrame(pairs, columns=["winner", "loser"]))
    fit = alma.fit(data, MODELS.bradley_terry(spread=2), method="map")
    expected = choix.opt_pairwise(60, pairs.tolist(), alpha=1 / (2 * 2**2), tol=1e-10)
    np.testing.assert_allclose(fit.labels["label"], expected, atol=1e-3)

    asked = pd.DataFrame({"first": [3, 5], "second": [4, "newcomer"]})
    with pytest.warns(alma.AlmaWarning, match="knows only the prior of 1 item"):
        chances = alma.predict(fit, asked).probabilities
    first = expit([expected[3] - expected[4], expected[5]])
    np.testing.assert_allclose(chances, np.column_stack([first, 1 - first, 0 * first]), atol=1e-3)
    with pytest.raises(alma.AlmaError, match="beats needs draws"):
        alma.beats(fit)


def test_the_sparse_process_is_exact_when_every_item_is_an_inducing_point():
    rng = np.random.default_rng(1)
    everywhere = rng.normal(size=(36, 3)) * [1, 10, 0.1]
    seen, unseen = everywhere[:30], everywhere[30:]
    pairs = np.array([rng.permutation(30)[:2] for _ in range(200)])
    pairs = np.where(
        seen[pairs, 0] @ [[1], [-1]] > rng.normal(size=(200, 1)), pairs, pairs[:, ::-1]
    )
    data = alma.read(pd.DataFrame(pairs, columns=["winner", "loser"]), features=seen)
    fit = alma.fit(data, MODELS.gppl(inducing=30, spread=1.5, own_spread=0.2), method="map")

    scaled = everywhere / seen.std(axis=0)
    distance = np.sqrt(3) * cdist(scaled, scaled[:30]) / np.median(pdist(scaled[:30]))
    kernel = 1.5**2 * (1 + distance) * np.exp(-distance)
    precision = np.linalg.inv(kernel[:30] + 0.2**2 * np.eye(30))
    mode = minimize(
        lambda u: u @ precision @ u / 2 - norm.logcdf(u[pairs] @ [1, -1]).sum(),
        np.zeros(30),
        tol=1e-7,
    ).x
    np.testing.assert_allclose(fit.labels["label"], mode - mode.mean(), atol=1e-3)
    predicted = alma.predict(fit, unseen).labels
    np.testing.assert_allclose(
        predicted["label"], kernel[30:] @ precision @ mode - mode.mean(), atol=1e-3
    )
    assert predicted["new"].all()  # although their row numbers are the names of fitted items
    with pytest.raises(alma.AlmaError, match="Describe the items with features="):
        alma.predict(fit, pd.DataFrame({"first": [1], "second": [99]}))
    with pytest.raises(alma.AlmaError, match="Give the same ones"):
        alma.predict(fit, unseen[:, :2])


def test_a_tie_is_an_outcome(tmp_path):
    table("u,A,B,A u,A,B,B u,A,B,tie").to_csv(tmp_path / "pairs.csv", index=False)
    command = ["fit", str(tmp_path / "pairs.csv"), "--model", "bradley_terry", "--method", "map"]
    with pytest.raises(SystemExit) as stopped:
        main([*command, "--out", str(tmp_path)])
    assert stopped.value.code == 0
    labels = pd.read_csv(tmp_path / "labels.csv", index_col="item")
    assert labels["label"].to_dict() == pytest.approx({"A": 0, "B": 0}, abs=1e-4)
    chances = alma.predict(alma.open_fit(tmp_path / "fit.nc"), tmp_path / "pairs.csv").probabilities
    assert chances["tie"].between(0.1, 1 / 3).all()


def test_groups_that_never_met():
    with pytest.warns(alma.AlmaWarning, match="2 groups that were never compared"):
        fit = alma.fit(table("u,A,B,A u,C,D,C"), "thurstone", method="map")
    a, b, c, d = fit.labels["label"]
    assert 0 < a < 2
    assert (b, c, d) == pytest.approx((-a, a, -a), abs=1e-4)
    assert fit.labels["component"].tolist() == [0, 0, 1, 1]
    assert "never compared" in repr(fit)


@pytest.fixture(scope="module")
def firsts():
    return alma.fit(table("u,A,B,first u,B,A,first"), MODELS.bradley_terry(position_bias=True))


def test_a_judge_who_picks_the_first(firsts):
    rng = np.random.default_rng(0)
    bias, gap = rng.normal(size=(2, 400_000))
    gap *= np.sqrt(2) * rng.gamma(2, 0.75, len(gap))
    one, other = expit(bias + gap), expit(bias - gap)
    assert not firsts.run.problems
    assert alma.beats(firsts, "A", "B") == pytest.approx(0.5, abs=0.04)
    expected = np.average(bias, weights=one * other)
    assert expected > 0.5
    assert firsts.coders.loc["u", "position_bias"] == pytest.approx(expected, abs=0.06)
    gaps = firsts._posterior.flat()["utility"] @ [1, -1]
    assert np.abs(gaps).mean() == pytest.approx(
        np.average(np.abs(gap), weights=one * other), rel=0.08
    )
    exact = 2 * np.log((one * other).mean() / other.mean())
    assert alma.waic(firsts).pointwise.index.name == "comparison"
    assert alma.loo(firsts).elpd == pytest.approx(exact, abs=0.15)


@pytest.mark.arviz
def test_a_fit_survives_saving(firsts, tmp_path):
    firsts.save(tmp_path / "fit.nc")
    for copy in (pickle.loads(pickle.dumps(firsts)), alma.open_fit(tmp_path / "fit.nc")):
        pd.testing.assert_frame_equal(copy.labels, firsts.labels)
        pd.testing.assert_frame_equal(copy.coders, firsts.coders)
        assert (repr(copy), repr(copy.data)) == (repr(firsts), repr(firsts.data))
    assert copy.idata.posterior["utility"].coords["item"].values.tolist() == ["A", "B"]
    assert copy.idata.log_likelihood["label"].dims == ("chain", "draw", "comparison")


def test_checks_and_flags_find_the_odd_coders():
    rng = np.random.default_rng(0)
    pairs, coder = np.array([rng.permutation(20)[:2] for _ in range(2400)]), np.arange(2400) % 8
    lead = np.linspace(-3, 3, 20)[pairs] @ [1, -1] * np.array([0, -1, 1, 1, 1, 1, 1, 1])[coder]
    first = rng.random(2400) < expit(lead + 3 * (coder == 2))
    frame = pd.DataFrame(pairs, columns=["first", "second"]).assign(coder=coder)
    fit = alma.fit(frame.assign(label=np.where(first, "first", "second")), method="map")
    assert fit.coders["flags"].tolist() == ["spammer", "adversarial", "biased", *[""] * 5]
    misfit = alma.diagnose(fit).misfit
    assert set(misfit) == {"position", "agreement"}
    assert "'2' picks the first item" in misfit["position"]


def test_best_worst_recovers_simulated_utilities():
    data = alma.simulate("best_worst", items=50, labels_per_item=40, parameters={"spread": 1.2})
    fit = alma.fit(data, method="map")
    assert alma.score(fit).spearman > 0.95
    assert np.polyfit(fit.labels["label"], data.gold, 1)[0] == pytest.approx(1, abs=0.1)
    assert alma.predictive_check(fit, "position", replicates=100).p_value > 0.025


@pytest.mark.slow
def test_gppl_ranks_items_that_it_has_not_seen():
    truth = {"spread": 2, "own_spread": 0.1}
    data = alma.simulate("gppl", items=120, labels_per_item=30, parameters=truth)
    fit = alma.fit(data.subset((data.codes.shown < 80).all(axis=1)), MODELS.gppl(inducing=40))
    assert (fit.method, fit.run.problems) == ("svi", ())
    unseen, gold = alma.predict(fit, data).labels[80:], data.gold[80:]
    assert unseen["new"].all()
    assert unseen["label"].corr(gold) > 0.85
    assert gold.between(unseen["label_low"], unseen["label_high"]).mean() >= 0.75


def camps(seed=0, items=40, coders=30, size=3000):
    """Simulated: everyone likes feature 0. Every third coder likes feature 1; the rest do not."""
    rng = np.random.default_rng(seed)
    features, keen = rng.normal(size=(items, 2)), np.arange(coders) % 3 == 0
    pairs, coder = (
        np.array([rng.permutation(items)[:2] for _ in range(size)]),
        np.arange(size) % coders,
    )
    gap = features[pairs[:, 0]] - features[pairs[:, 1]]
    lead = gap[:, 0] + np.where(keen[coder], 2, -1) * gap[:, 1]
    frame = pd.DataFrame(pairs, columns=["first", "second"]).assign(coder=coder)
    frame["label"] = np.where(lead > rng.normal(size=size), "first", "second")
    return frame, features, keen


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (MODELS.clustered_gppl(groups=2), "map"),
        pytest.param(MODELS.clustered_gppl(groups=2), "auto", marks=pytest.mark.slow),
        (MODELS.crowd_gppl(factors=2, reliability=False), "map"),
        pytest.param(MODELS.crowd_gppl, "auto", marks=pytest.mark.slow),
    ],
)
def test_tastes_are_learnt_and_predicted(model, method):
    frame, features, keen = camps()
    fit = alma.fit(
        alma.read(frame, features=features, coder_features=keen[:, None]), model, method=method
    )
    assert np.corrcoef(fit.labels["label"], features[:, 0])[0, 1] > 0.95
    if fit.membership is not None:
        assert fit.coders["community"].tolist() == keen.astype(int).tolist()
        assert fit.communities["share"].tolist() == pytest.approx([2 / 3, 1 / 3], abs=0.05)

    new = pd.DataFrame([[0, 0.5], [0, -0.5]], index=["more", "less"])
    asked = pd.DataFrame({"coder": [0, 1, 99], "first": "more", "second": "less"})
    personal = alma.predict(fit, asked, features=new).probabilities["first"]
    np.testing.assert_allclose(personal, norm.cdf([2, -1, 0]), atol=0.12)
    consensus = alma.predict(fit, asked, features=new, personal=False).probabilities["first"]
    assert np.ptp(consensus) < 1e-6
    assert consensus.iloc[0] == pytest.approx(0.5, abs=0.12)
    if fit.membership is None:
        described = pd.DataFrame([1, 0, 1], index=[0, 1, 99])
        newcomer = alma.predict(fit, asked, features=new, coder_features=described)
        assert newcomer.probabilities["first"].iloc[-1] > 0.85


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (MODELS.bradley_terry(reliability=True), "these data name none"),
        (MODELS.crowd_gppl, "these data name none"),
        (MODELS.bradley_terry(position_bias="yes"), "True or False"),
        (MODELS.thurstone(spread=0), "must be above 0"),
        (MODELS.gppl(length_scale=[1, 2, 3]), "one for each of the 2 features"),
        (MODELS.best_worst, "these data are comparisons"),
    ],
)
def test_refusals(model, message):
    data = alma.read(pd.DataFrame({"winner": [0], "loser": [1]}), features=np.eye(2))
    with pytest.raises(alma.AlmaError, match=message):
        alma.fit(data, model)
    with pytest.raises(alma.AlmaError, match="these data have none"):
        alma.fit(replace(data, features=None), "gppl")


def test_predictions_keep_the_crowds_position_bias():
    rows = pd.DataFrame({"first": list("AB") * 50, "second": list("BA") * 50})
    data = alma.read(rows.assign(label=["first"] * 80 + ["second"] * 20))
    fit = alma.fit(data, MODELS.bradley_terry(position_bias=True), method="map")
    assert alma.predict(fit, data).probabilities["first"].mean() == pytest.approx(0.8, abs=0.02)
    assert alma.predict(fit, data, personal=False).probabilities["first"].mean() == pytest.approx(
        0.5
    )


@pytest.mark.slow
def test_svi_is_no_surer_of_two_camps_shares_than_their_sizes_allow():
    rng = np.random.default_rng(1)
    features, first, coder = (
        rng.normal(size=(12, 2)),
        rng.integers(12, size=1200),
        np.arange(1200) % 40,
    )
    second, camp = (first + rng.integers(1, 12, size=1200)) % 12, 1 * (coder >= 30)
    wins = rng.normal(size=1200) < 2 * (features[first, camp] - features[second, camp])
    rows = pd.DataFrame({"coder": coder, "first": first, "second": second})
    data = alma.read(rows.assign(label=np.where(wins, "first", "second")), features=features)
    fit = alma.fit(data, MODELS.clustered_gppl(groups=2))
    found = fit.communities.loc[0, ["share_low", "share_high"]].to_numpy(float)
    np.testing.assert_allclose(found, beta.ppf([0.05, 0.95], 31, 11), atol=0.03)
    expected = norm.cdf(2 * (features[first] - features[second])) @ [0.75, 0.25]
    stranger = alma.predict(fit, rows.assign(coder="new")).probabilities["first"]
    assert np.abs(stranger.to_numpy() - expected).mean() < 0.04


def test_listing_the_winner_first_is_no_bias_of_position():
    rng = np.random.default_rng(0)
    pairs = np.array([rng.permutation(5)[:2] for _ in range(400)])
    won = rng.random((400, 1)) < expit(pairs @ [[0.3], [-0.3]])
    rows = pd.DataFrame(np.where(won, pairs, pairs[:, ::-1]), columns=["winner", "loser"])
    data = alma.read(rows.assign(coder=np.arange(400) % 2))
    fit = alma.fit(data, method="laplace")
    assert fit.coders["flags"].tolist() == ["", ""]
    said = str(alma.diagnose(fit))
    assert "the winner is always listed first" in said
    assert "position_bias" not in said

    with pytest.warns(alma.AlmaWarning, match="Do not rely on this ranking"):
        misled = alma.fit(data, MODELS.bradley_terry(position_bias=True), method="laplace")
    assert "Do not rely on this ranking" in str(misled)
