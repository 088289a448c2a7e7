"""Ranks show no order that Monte Carlo error could have made."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import alma_models as alma
from alma_models.data.ranking import best_first, ranking_table
from alma_models.data.ratings import Ruler
from alma_models.kinds.ratings.tables import value_table

CHAIN = pd.DataFrame({"left": range(14), "right": range(1, 15), "label": range(14), "worker": "u"})


def of_utilities(draws):
    return ranking_table(draws, pd.RangeIndex(draws.shape[1]))


def of_ratings(draws):
    return value_table(draws.T, pd.RangeIndex(draws.shape[1]), Ruler(0.0, 1.0, 0.0))


@pytest.mark.parametrize("table", [of_utilities, of_ratings])
@pytest.mark.parametrize("autocorrelation", [0, 0.9])
def test_noise_reverses_no_ranks(table, autocorrelation):
    means = np.array([0.5, 0.02, *np.linspace(0.002, -0.002, 11), -0.02, -0.5])
    for seed in range(30):
        noise = np.random.default_rng(seed).normal(0, 0.5, (4000, 15))
        draws = means + lfilter([np.sqrt(1 - autocorrelation**2)], [1, -autocorrelation], noise, 0)
        found = table(draws)
        assert found["rank"].is_monotonic_increasing
        assert found["rank"][[0, 1, 14]].tolist() == [1, 2, 15]
        assert best_first(found)["label"].is_monotonic_decreasing


@pytest.mark.parametrize("table", [of_utilities, of_ratings])
def test_close_neighbours_do_not_join_distant_items(table):
    rng, means = np.random.default_rng(0), np.linspace(2, -2, 2000)
    spread = np.resize([1, 0.1], 2000)  # vague items lie between the precise ones
    found = table(means + rng.normal(0, spread, (1000, 2000)))
    for items, widest in ((slice(None), 0.6), (slice(1, None, 2), 0.06)):
        assert pd.Series(means)[items].groupby(found["rank"]).agg(np.ptp).max() < widest
    assert found["rank"].duplicated().any()


def test_doubt_that_all_items_share_hides_no_order():
    rng = np.random.default_rng(0)
    draws = -0.01 * np.arange(15) + rng.normal(0, 0.01, (1000, 15)) + rng.normal(0, 9, (1000, 1))
    assert of_utilities(draws)["rank"].tolist() == list(range(1, 16))


def test_equal_mean_ratings_share_a_rank_whatever_the_rounding():
    table = pd.DataFrame({"item": [*"aabbcc"], "coder": [*"uvuvuv"]})
    data = alma.read(table.assign(label=[0.1, 0.2, 0.3, 0, 0.3, 1e-8]), kind="ratings")
    assert alma.aggregate(data, "mean").labels["rank"].tolist() == [2, 2, 1]


@pytest.mark.filterwarnings("ignore::alma_models.UnreliableFitWarning")
@pytest.mark.slow
@pytest.mark.parametrize("model", ["bradley_terry", "thurstone"])
@pytest.mark.parametrize("method", ["nuts", "svi", "map"])
def test_a_chain_of_wins_is_never_out_of_order(model, method):
    for seed in range(3):
        fit = alma.fit(CHAIN, model, method=method, seed=seed)
        for result in (fit, alma.predict(fit, CHAIN)):
            assert result.labels["rank"].is_monotonic_increasing
        if method != "svi":
            assert fit.labels["rank"][[0, 14]].tolist() == [1, 15]
