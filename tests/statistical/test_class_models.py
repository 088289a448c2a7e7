"""Long statistical checks of every model. Run with `-s` or `-rP` to see the figures."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

import alma_models as alma
from tests.helpers import CLASS_MODELS, draws

pytestmark = pytest.mark.slow

# Mean difficulty by the number of positive votes, from Paun and Simpson's EACL 2021 tutorial.
PUBLISHED_DIFFICULTY = [-1.55, -1.03, -0.58, -0.14, 0.27, 0.65, 0.78, 0.58, 0.10, -0.36, -0.91]
# Chains stay in the mode near the vote, so the prior must leave no mass in its mirror image.
PRIORS = {"accuracy": 0.8, "strength": 12, "prevalence": 5}


def without_order(name, sites):
    """(draw, ...) sites, with anything that has no natural order sorted, or averaged out."""
    if name == "subtypes":
        overall = np.einsum("scm,sjcml->sjcl", sites["mix"], sites["confusion"])
        return sites | {"mix": np.sort(sites["mix"]), "confusion": overall}
    if "community" in name:
        overall = np.einsum("sg,sgcl->scl", sites["share"], sites["profile"])
        return sites | {"share": sites["share"].max(axis=-1), "profile": overall}
    return sites


# The calibrated models learn their priors from the data, so there is no prior to simulate from.
# test_coverage.py fits them to data from the models that they contain.
@pytest.mark.parametrize(
    "name", [*(name for name, model in CLASS_MODELS.items() if not model.calibrated), "covariance"]
)
def test_intervals_cover_simulated_parameters(name):
    covered, moved, simulations = {}, [], 100
    priors = PRIORS | ({"pairs": [(0, 1)]} if name == "covariance" else {})
    # Under random_effects the prevalence mixes slowly, and a short chain's mean is too noisy.
    length = 3000 if name == "random_effects" else 600
    for seed in range(simulations):
        data = alma.simulate(name, items=60, coders=6, classes=3, priors=priors, seed=seed)
        fit = alma.fit(data, name, priors=priors, chains=1, draws=length, warmup=200, seed=seed)
        true = without_order(name, {site: value[None] for site, value in data.parameters.items()})
        for site, drawn in without_order(name, {s: draws(fit, s) for s in true}).items():
            low, high = np.quantile(drawn, [0.05, 0.95], axis=0)
            covered.setdefault(site, []).append(np.mean((low <= true[site]) & (true[site] <= high)))
        moved.append([true["prevalence"][0, 0], draws(fit, "prevalence")[:, 0].mean()])
    print(name, {site: round(float(np.mean(shares)), 3) for site, shares in covered.items()})
    for site, shares in covered.items():
        error = np.std(shares) / simulations**0.5
        assert np.mean(shares) == pytest.approx(0.9, abs=0.01 + 3 * error), site
    assert np.corrcoef(np.transpose(moved))[0, 1] > 0.7  # the prior alone would cover too


@pytest.mark.parametrize("truth", ["pooled", "dawid_skene", "mace", "glad"])
def test_compare_finds_the_true_model(truth):
    given = {"prevalence": [0.4, 0.35, 0.25]} | ({"spread": 1.0} if truth == "glad" else {})
    data = alma.simulate(truth, items=400, coders=10, classes=3, parameters=given)
    table = alma.compare({n: alma.fit(data, n) for n in ("pooled", "dawid_skene", "mace", "glad")})
    print(truth, table[["elpd_diff", "se_diff"]].round(1).to_dict("index"))
    assert table.loc[truth, "elpd_diff"] >= -table.loc[truth, "se_diff"]


@pytest.mark.parametrize("unit", ["item", "label"])
@pytest.mark.parametrize("name", ["glad", "item_difficulty"])
def test_loo_equals_exact_refits(name, unit):
    data = alma.simulate(name, items=12, coders=3, priors=PRIORS, parameters={"spread": 1.0})
    fit = alma.fit(data, name, priors=PRIORS, draws=2500)
    approximate = alma.loo(fit, unit)
    exact = alma.kfold(fit, unit, folds=len(approximate.pointwise))
    print(name, unit, round(approximate.elpd, 2), round(exact.elpd, 2))
    np.testing.assert_allclose(approximate.pointwise["elpd"], exact.pointwise["elpd"], atol=0.06)


@pytest.mark.parametrize("name", ["carpenter", "glad"])
def test_difficulty_on_rte(rte, name):
    fit = alma.fit(rte, name)
    by_votes = fit.difficulty["difficulty"].groupby(pd.Series(rte.votes()[:, 1], rte.items)).mean()
    correlation = spearmanr(by_votes, PUBLISHED_DIFFICULTY).statistic
    print(name, alma.score(fit).correct, round(correlation, 3), by_votes.idxmax())
    assert alma.score(fit).correct >= 736
    assert correlation >= 0.9
    assert 5 <= by_votes.idxmax() <= 7


def test_partial_pooling_on_rte(rte):
    fits = [alma.fit(rte, name) for name in ("hierarchical", "community")]
    assert min(alma.score(fit).correct for fit in fits) >= 736
    large, small = (row for _, row in fits[1].communities.iterrows())
    print(fits[1].communities.filter(regex=r"^(share|accuracy(\[.\])?)$").round(2))
    assert 0.75 <= large["coders"] / len(rte.coders) <= 0.95
    assert min(large["accuracy[0]"], large["accuracy[1]"]) >= 0.8
    assert small["accuracy_high"] < large["accuracy_low"]


def test_partial_pooling_wins_with_three_labels_per_item(rte):
    frame, scores = rte.to_frame(), []
    for seed in range(20):
        data = alma.read(frame.groupby("item").sample(3, random_state=seed))
        results = {"majority": alma.aggregate(data, "majority")}
        for name in ("dawid_skene", "hierarchical", "community"):
            results[name] = alma.fit(data, name, chains=2, draws=1000)
        scores.append({name: alma.score(result, data).accuracy for name, result in results.items()})
    mean = pd.DataFrame(scores).mean()
    print(mean.round(4).to_dict())
    assert mean["hierarchical"] > mean["dawid_skene"] > mean["majority"]
    assert mean["community"] > mean["majority"]  # it does not beat dawid_skene: see the docs
