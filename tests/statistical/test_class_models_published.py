"""Published figures, and Stan's posterior, on the real data."""

import json

import numpy as np
import pandas as pd
import pytest

import alma_models as alma
from alma_models.cli import main
from tests.helpers import draws

pytestmark = pytest.mark.usefixtures("optimised")
RTE = "snow2008/rte.standardized.tsv"


@pytest.fixture(scope="module")
def reference(data_dir):
    folder = data_dir.parent / "reference"
    if not folder.is_dir():
        pytest.skip("there is no folder of peers' results beside ALMA_DATA_DIR")
    return folder


@pytest.fixture(scope="module")
def nuts_fit(data_dir, tmp_path_factory):
    """From the command, on the file as it was published."""
    out = tmp_path_factory.mktemp("run")
    options = "--item orig_id --coder !amt_worker_ids --label response --gold gold --method nuts"
    with pytest.raises(SystemExit, match="0"):
        main(["fit", str(data_dir / RTE), *options.split(), "--out", str(out)])
    return alma.open_fit(out / "fit.nc")


def test_dawid_skene_on_rte(nuts_fit):
    assert alma.score(nuts_fit).correct >= 740
    assert nuts_fit.run.checks["max_rhat"] <= 1.01
    assert nuts_fit.run.checks["divergences"] == 0


@pytest.mark.parametrize("method", ["nuts", "gibbs"])
@pytest.mark.slow
def test_no_seed_flips_a_chain(rte, method):
    for seed in range(10):
        fit = alma.fit(rte, method=method, seed=seed)
        assert alma.diagnose(fit).reliable
        assert fit.run.checks["restarts"] == 0
        assert alma.score(fit).correct >= 740


def test_the_tutorials_typical_coders(data_dir, nuts_fit):
    in_file_order = pd.read_csv(data_dir / RTE, sep="\t")["!amt_worker_ids"].unique()
    coders = nuts_fit.coders.loc[in_file_order].set_axis(range(1, 165))
    assert coders.loc[119, "accuracy"] > coders.loc[17, "accuracy"]
    assert coders.loc[[17, 119], "flags"].tolist() == ["", ""]
    assert coders.loc[[88, 65], "flags"].str.contains("biased").all()
    assert coders.loc[[88, 65], "bias_towards"].tolist() == ["1", "0"]


def test_the_rules(rte):
    def score(rule, **options):
        return alma.score(alma.aggregate(rte, rule, **options), rte)

    assert (score("majority").correct, score("majority").ties) == (685, 65)
    assert (score("bias_difference").correct, score("bias_ratio").correct) == (732, 726)
    assert score("greedy_consensus", tolerance=15).accuracy >= 740 / 800  # a tie counts half
    assert alma.aggregate(rte, "greedy_consensus").labels["label"].eq(rte.gold).sum() >= 740


def test_greedy_consensus_overturns_seven_to_three(data_dir, rte):
    texts = (data_dir / "snow2008/rte1.tsv").read_text(errors="replace").splitlines()
    (item,) = [line.split("\t")[0] for line in texts if "popularity is growing" in line]
    result = alma.aggregate(rte, "greedy_consensus", tolerance=15)
    assert alma.aggregate(rte, "majority").probabilities.loc[item, "1"] == 0.7
    assert result.labels.loc[item, "label"] == rte.gold[item] == "0"
    assert (~result.coders["eliminated"]).sum() == 156


@pytest.mark.slow
def test_pooled_and_mace(rte):
    pooled = alma.fit(rte, "pooled")
    assert alma.score(pooled).correct == 709
    np.testing.assert_allclose(pooled.prevalence["prevalence"], [0.55, 0.45], atol=0.02)
    np.testing.assert_allclose(np.diag(pooled.confusion.iloc[:2]), [0.65, 0.84], atol=0.02)
    assert alma.score(alma.fit(rte, "mace")).correct >= 739


def four_and_ones(data):
    """The prior of Stan's reference, and of IBCC."""
    return {"confusion": 1 + 3 * np.eye(len(data.classes))}


@pytest.mark.parametrize("method", [pytest.param("nuts", marks=pytest.mark.slow), "gibbs"])
@pytest.mark.parametrize("name", ["rte", pytest.param("anesthesia", marks=pytest.mark.slow)])
def test_the_posterior_is_stans(reference, name, method):
    stan = json.loads((reference / "dawid_skene_stan.json").read_text())[name]
    data = alma.load(name)
    fit = alma.fit(data, "dawid_skene", method=method, priors=four_and_ones(data))
    # Four standard errors of a difference between two runs, and the reference's rounding.
    error = 4 * np.sqrt(2 / fit.run.checks["min_ess"])

    def matches(sample, mean):
        assert (np.abs(sample.mean(axis=0) - mean) < error * sample.std(axis=0) + 5e-4).all()

    matches(draws(fit, "prevalence"), stan["prevalence_mean"])
    np.testing.assert_allclose(
        draws(fit, "prevalence").std(axis=0), stan["prevalence_sd"], rtol=error
    )
    for coder, mean in stan["confusion_mean"].items():
        matches(draws(fit, "confusion")[:, fit.data.coders.get_loc(coder)], mean)
    for item, expected in stan.get("class_probability", {}).items():
        np.testing.assert_allclose(fit.probabilities.loc[item], expected, atol=0.25 * error)
    assert alma.loo(fit).elpd == pytest.approx(stan["elpd_loo_item"], abs=2)
    assert alma.waic(fit).elpd == pytest.approx(stan["elpd_waic_item"], abs=2)


@pytest.mark.slow
def test_vb_on_the_suite_is_as_accurate_as_ibcc(reference):
    suite, accuracy = pd.read_csv(reference / "suite.csv", index_col="set"), {}
    for name in suite.index:
        data = alma.load(name, repeats="distinct")
        fit = alma.fit(data, "dawid_skene", method="vb", priors=four_and_ones(data))
        assert len(data) == suite.loc[name, "labels"]
        assert np.diff(fit.run.checks["elbo"]).min() > -1e-7
        accuracy[name] = alma.score(fit).accuracy
    print(pd.Series(accuracy).round(4).to_dict(), np.mean(list(accuracy.values())))
    assert np.mean(list(accuracy.values())) == pytest.approx(suite["acc_ibcc"].mean(), abs=0.005)


def test_vote_counts_on_cifar10h(data_dir):
    data = alma.load("cifar10h")
    fit = alma.fit(data, method="vb")
    assert fit.model_name == "pooled"
    assert fit.labels["label"].eq(alma.aggregate(data, "majority").labels["label"]).mean() > 0.995
