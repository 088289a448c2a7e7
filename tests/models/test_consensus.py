"""The default model: its mathematics, and the kinds of data that it must get right."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpyro import handlers
from scipy.special import gammaln, logsumexp, softmax

import alma_models as alma
from alma_models.ensemble.ballots import Ballots
from alma_models.ensemble.calibration import LEARNT, SPREAD
from alma_models.ensemble.quick_fit import QuickFit
from tests.helpers import RAGGED, read

RULES = " ".join(
    [f"{item}:{coder}=ham" for item in range(6) for coder in ("h1", "h2")]
    + [f"{item}:{coder}=spam" for item in range(6, 10) for coder in ("s1", "s2")]
    + ["10:h1=ham", "10:s1=spam"]
)
# The fits are slow only for their compilation, so one of them stands for all in the quick tests.
BOTH = pytest.mark.parametrize(
    "run", [alma.aggregate, pytest.param(alma.fit, marks=pytest.mark.slow)]
)


def crowd_of(truth, right, per_item, classes, rng, **options):
    """`right` is each coder's accuracy, or coders x classes of them."""
    right = np.broadcast_to(np.reshape(right, (len(right), -1)), (len(right), classes))
    coder = np.argsort(rng.random((len(truth), len(right))), axis=1)[:, :per_item].ravel()
    item = np.arange(len(truth)).repeat(per_item)
    errs = rng.random(len(item)) > right[coder, truth[item]]
    label = (truth[item] + errs * rng.integers(1, classes, len(item))) % classes
    rows = pd.DataFrame({"item": item, "coder": coder, "label": label})
    return alma.read(rows, gold=dict(enumerate(truth)), **options)


def log_beta(concentration):
    return gammaln(concentration).sum(-1) - gammaln(concentration.sum(-1))


def enumerated(data):
    """The log evidence and the posterior of the apparent classes, over every way to assign them."""
    priors, (item, coder, label, _, known, *_) = alma.models.consensus.priors_for(data), data.codes
    classes, coders = len(data.classes), len(data.coders)
    others = ~np.eye(classes, dtype=bool)

    def plain(prior, counts):
        return (log_beta(prior + counts) - log_beta(prior)).sum()

    def mixed(coins, counts):
        return logsumexp([plain(rows, counts) for rows in coins.concentration], b=coins.share)

    ways, logs = np.array(list(itertools.product(range(classes), repeat=len(known)))), []
    for apparent in ways:
        seen, misled = np.zeros((coders, classes, classes)), np.zeros((classes, 2))
        np.add.at(seen, (coder, apparent[item], label), 1)
        told = known >= 0
        np.add.at(misled, (apparent[told], (apparent != known)[told].astype(int)), 1)
        log = plain(priors.appearance, np.bincount(apparent, minlength=classes))
        log += mixed(priors.misled, misled)
        log += np.log(priors.lures[apparent, known][told & (apparent != known)]).sum()
        for matrix in seen:
            wrong = matrix[others].reshape(classes, -1)
            log += mixed(priors.skill, np.c_[matrix.diagonal(), wrong.sum(1)])
            log += plain(priors.mistakes, wrong)
        logs.append(log)
    return logsumexp(logs), np.einsum("w,wic->ic", softmax(logs), np.eye(classes)[ways])


@pytest.fixture(scope="module")
def small():
    return read(RAGGED.split(" e:")[0], known={"a": "y"})


def test_gibbs_agrees_with_enumeration(small):
    fit = alma.fit(small, method="gibbs", draws=3000)
    apparent = enumerated(small)[1]
    shares = (apparent.sum(axis=0) + 5) / (len(apparent) + 15)
    drawn = fit._posterior.mean()["appearance"][0]
    assert not fit.run.problems
    np.testing.assert_allclose(drawn, shares, atol=0.004)
    assert np.abs(shares - 1 / 3).max() > 0.015  # so the data do show


def test_vb_climbs_to_just_below_the_evidence_and_is_saved_whole(small, tmp_path):
    fit, evidence = alma.fit(small, method="vb"), enumerated(small)[0]
    assert (np.diff(fit.run.checks["elbo"]) > -1e-7).all()
    assert evidence - 3 < fit.run.checks["elbo"][-1] < evidence
    drawn, mean = fit._posterior.flat(), fit._posterior.mean()
    np.testing.assert_allclose(drawn["skill"].mean(axis=0), mean["skill"], atol=0.03)
    fit.save(tmp_path / "fit.nc")
    np.testing.assert_equal(alma.open_fit(tmp_path / "fit.nc")._posterior.flat(), drawn)


def test_silence_and_the_link_enter_the_likelihood_as_the_story_says():
    data, rng = read(RULES, known={"0": "spam"}), np.random.default_rng(0)
    model, priors = alma.models.consensus, alma.models.consensus.priors_for(data)
    sizes = {"appearance": 1, "misled": 2, "skill": (4, 2), "speech": (4, 2)}
    sites = {name: rng.dirichlet([2, 2], size) for name, size in sizes.items()}
    with handlers.trace() as trace, handlers.substitute(data=sites):
        model.function(alma.Design.of(data), data.codes.label, priors=priors)
    spoke = np.zeros((11, 4), bool)
    spoke[data.codes.item, data.codes.coder] = True
    pattern = np.where(spoke[..., None], sites["speech"][..., 0], sites["speech"][..., 1]).prod(1)
    link = np.where(np.eye(2), sites["misled"][:, :1], sites["misled"][:, 1:])
    joint = (
        (sites["appearance"] * pattern) @ link * np.where(data.codes.known[:, None] < 0, 1, [0, 1])
    )
    likelihood = trace["label"]["fn"]
    np.testing.assert_allclose(np.exp(likelihood.log_joint(data.codes.label)), joint, 1e-4, 1e-12)
    np.testing.assert_allclose(np.exp(likelihood.log_prob(data.codes.label)), joint.sum(1), 1e-4)
    # Given who spoke, the labels are certain, and only the known answer is left to predict.
    left_out = np.exp(likelihood.log_prob_left_out(data.codes.label))
    np.testing.assert_allclose(left_out, joint.sum(1) / (pattern @ sites["appearance"][0]), 1e-4)


def test_the_adaptation_is_the_mode_of_its_posterior(crowd):
    data = alma.read(crowd.to_frame(), known=crowd.gold[:40])
    evidence, answers = (
        QuickFit(Ballots(data)).evidence().take(np.arange(40)),
        data.codes.known[:40],
    )
    best, height = evidence.adapt(LEARNT, answers, np.ones(40), 6)

    def log_density(adapted):
        prior = sum(np.square(v / SPREAD[k]).sum() for k, v in adapted._asdict().items()) / 2
        return np.log(evidence.probabilities(LEARNT, adapted)[range(40), answers]).sum() - prior

    assert log_density(best) == pytest.approx(height)
    for name, step in itertools.product(best._fields, (-0.02, 0.02)):
        assert log_density(best._replace(**{name: getattr(best, name) + step})) < height


@pytest.mark.arviz
def test_it_is_the_default_and_agrees_with_its_quick_estimate(crowd):
    fit, quick = alma.fit(crowd, chains=2, draws=300), alma.aggregate(crowd)
    assert fit.model_name == "consensus"
    np.testing.assert_allclose(fit.probabilities, quick.probabilities, atol=0.03)
    for column in ("accuracy", "accuracy_low", "accuracy_high"):
        np.testing.assert_allclose(fit.coders[column], quick.coders[column], atol=0.08)
    posterior = fit.idata.posterior
    assert posterior["prevalence"].dims == ("chain", "draw", "true_class")
    assert posterior["confusion"].dims == ("chain", "draw", "coder", "true_class", "given_label")
    np.testing.assert_allclose(
        posterior["confusion"].mean(("chain", "draw")).values.reshape(-1, 3),
        fit.confusion,
        atol=1e-4,
    )
    perfect = alma.simulate(fit, parameters={"confusion": np.eye(3)})
    assert (perfect.codes.label == perfect.codes.gold[perfect.codes.item]).all()


def test_what_only_dawid_skene_has_brings_that_model(crowd):
    fit = alma.fit(crowd, method="vb", priors={"accuracy": 0.7})
    named = alma.fit(crowd, "dawid_skene", method="vb", priors={"accuracy": 0.7})
    pd.testing.assert_frame_equal(fit.probabilities, named.probabilities)
    assert "priors= calls for dawid_skene" in repr(fit)
    assert alma.fit(crowd, method="vb", start=named).model_name == "dawid_skene"


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", ["consensus", "shared_mistakes"])
def test_with_no_labels_to_learn_from_its_prior_still_gives_useful_coders(name):
    data = alma.simulate(name, classes=4)
    assert alma.score(alma.aggregate(data, "majority"), data).accuracy > 0.5


@pytest.mark.slow
def test_a_default_fit_serves_as_a_start(crowd):
    first = alma.fit(crowd, method="vb")
    with pytest.warns(alma.AlmaWarning, match="Not used: start"):
        assert alma.fit(crowd, method="vb", start=first).model_name == "consensus"
    cold, warm = (alma.fit(crowd, "dawid_skene", method="vb", start=s) for s in (None, first))
    np.testing.assert_allclose(warm.probabilities, cold.probabilities, atol=0.01)


@BOTH
def test_a_few_known_items_in_many_classes_show_perfect_coders(run):
    truth = np.arange(30) % 10
    data = crowd_of(truth, [1.0] * 5, 5, 10, np.random.default_rng(0), known=dict(enumerate(truth)))
    assert (run(data).coders["accuracy"] > 0.9).all()


@BOTH
@pytest.mark.parametrize("classes", [20, 100])
def test_with_many_classes_the_intervals_hold_the_accuracies(run, classes):
    rng = np.random.default_rng(0)
    right = rng.uniform(0.55, 0.9, 30)
    coders = run(crowd_of(rng.integers(classes, size=1000), right, 5, classes, rng)).coders
    assert ((coders["accuracy_low"] < right) & (right < coders["accuracy_high"])).mean() >= 0.8
    assert np.abs(coders["accuracy"] - right).mean() < 0.05


@BOTH
def test_whether_a_rule_speaks_is_evidence(run):
    with pytest.warns(alma.AlmaWarning, match="one class or abstain.*'h1', 'h2', 's1', 's2'"):
        result = run(read(RULES))
    labels = result.labels.loc[list(map(str, range(11)))]
    assert labels["label"].tolist()[:10] == ["ham"] * 6 + ["spam"] * 4
    assert labels["confidence"].iloc[10] < 0.8
    assert (result.coders["flags"] == "too few labels, abstains").all()


@BOTH
def test_a_reviewer_who_only_flags_is_told_from_a_coder_who_is_stuck(run):
    rng = np.random.default_rng(0)
    truth = (rng.random(600) < 0.3).astype(int)
    rows = crowd_of(truth, [0.7] * 3, 3, 2, rng).to_frame().astype({"coder": str})
    flagged = np.flatnonzero(rng.random(600) < np.where(truth, 0.8, 0.02))
    extra = {"reviewer": flagged, "stuck": np.arange(150)}
    added = [pd.DataFrame({"item": at, "coder": who, "label": 1}) for who, at in extra.items()]
    result = run(alma.read(pd.concat([rows.drop(columns="gold"), *added])))
    assert result.coders.loc["reviewer", "flags"] == "abstains"
    assert "spammer" in result.coders.loc["stuck", "flags"]
    assert (result.labels["label"] == truth).mean() > 0.88  # the three coders alone reach .8


@BOTH
def test_a_rare_class_survives_and_nobody_is_flagged(run):
    rng = np.random.default_rng(0)
    truth = (np.arange(4000) % 200 == 0).astype(int)
    result = run(crowd_of(truth, rng.uniform(0.9, 0.99, 30), 3, 2, rng))
    found = result.labels["label"].to_numpy()
    assert found[truth == 1].mean() > 0.6
    assert found[truth == 0].sum() < 20
    assert (result.coders["flags"] == "").all()


@BOTH
@pytest.mark.parametrize("kind", ["classes", "label_sets"])
def test_an_only_answer_stands(run, kind):
    labels = ["none"] * 120 + [f"species{number}" for number in range(20)]
    rows = pd.DataFrame({"item": range(140), "coder": np.arange(140) % 5, "label": labels})
    found = run(alma.read(rows, kind=kind)).labels["label"]
    assert found.tolist() == [(label,) if kind == "label_sets" else label for label in labels]


@BOTH
def test_a_strict_coder_is_no_spammer(run):
    rng = np.random.default_rng(0)
    right = [[0.997, 0.2], [0.95, 0.85], [0.93, 0.8], [0.9, 0.85], [0.96, 0.8], [0.5, 0.5]]
    coders = run(crowd_of((rng.random(6000) < 0.12).astype(int), right, 6, 2, rng)).coders
    assert coders["flags"].str.contains("spammer").tolist() == [False] * 5 + [True]
    assert coders["flags"].str.contains("strict").tolist() == [True] + [False] * 5
    assert 30 < coders["likelihood_ratio"][0] < 130  # it is 67, and rests on 16 false alarms


@BOTH
def test_a_block_of_related_judges_does_not_outvote_better_ones(run):
    rng = np.random.default_rng(0)

    def noisy(copied, right):
        return np.where(rng.random(1000) < right, copied, 1 - copied)

    truth = rng.integers(2, size=1000)
    parent = noisy(truth, 0.62)
    wide = {f"own{n}": noisy(truth, 0.8) for n in range(3)}
    wide |= {f"kin{n}": noisy(parent, 0.95) for n in range(5)}
    rows = pd.DataFrame(wide).rename_axis(index="item", columns="coder").stack().rename("label")
    with pytest.warns(alma.AlmaWarning, match="'kin0', .*'kin4' agree with each other far more"):
        result = run(alma.read(rows.reset_index()))
    assert (result.labels["label"] == truth).mean() > 0.85  # the vote has .65
    accuracy = result.coders["accuracy"]
    assert accuracy.filter(like="own").min() > accuracy.filter(like="kin").max()


@BOTH
@pytest.mark.parametrize("classes", [2, 4])
def test_independent_coders_are_believed_as_far_as_they_deserve(run, classes):
    priors = {"accuracy": 0.7, "strength": 10, "prevalence": 5}
    data = alma.simulate("dawid_skene", items=2000, classes=classes, priors=priors)
    result = run(data)
    accuracy = alma.score(result, data).accuracy
    assert result.labels["confidence"].mean() == pytest.approx(accuracy, abs=0.03)


def test_a_declared_order_is_used():
    rng, names = np.random.default_rng(0), np.array(list("gcaebhfd"))
    truth = rng.integers(8, size=60)
    label = np.round(truth.repeat(4) + rng.normal(0, 0.9, 240)).clip(0, 7).astype(int)
    rows = {"item": np.arange(60).repeat(4), "coder": rng.integers(40, size=240)}
    rows = pd.DataFrame(rows | {"label": names[label]})
    losses = []
    for order in (None, list(names)):
        data = alma.read(rows, classes=order, gold=dict(enumerate(names[truth])))
        losses.append(alma.score(alma.aggregate(data), data).log_loss)
    assert losses[1] < losses[0] - 0.03


@BOTH
def test_known_answers_reveal_a_bias_that_all_coders_share(run):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=2000)
    data = crowd_of(truth, [[0.97, 0.35]] * 5, 5, 2, rng, known=dict(enumerate(truth[:50])))
    vote = alma.score(alma.aggregate(data, "majority"), data).accuracy
    assert alma.score(run(data), data).accuracy > 0.83 > 0.7 > vote


def test_a_profile_that_the_prior_decides_is_flagged(crowd):
    priors = {"accuracy": {0: 0.4}, "strength": {0: 2000}}
    flags = alma.fit(crowd, "dawid_skene", method="vb", priors=priors).coders["flags"]
    assert flags.str.contains("mostly prior").tolist() == [True] + [False] * 5


def test_prediction_is_calibrated_as_the_fit_is(crowd):
    rows = crowd.to_frame()
    old, new = (alma.read(part) for part in (rows[rows["item"] < 110], rows[rows["item"] >= 110]))
    predicted = alma.predict(alma.fit(old, method="vb"), new).probabilities
    np.testing.assert_allclose(predicted, alma.aggregate(crowd).probabilities.loc[110:], atol=1e-9)
