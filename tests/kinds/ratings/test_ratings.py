"""Numeric ratings: reading them, their likelihood, and the model `rating`."""

import pickle

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import alma_models as alma
from alma_models.inference.layout import Kept
from alma_models.kinds.ratings.modelling import RatingModelling
from alma_models.likelihoods.ratings import NoisyRatings
from tests.helpers import table

pytestmark = pytest.mark.filterwarnings("ignore::alma_models.AlmaWarning")

QUICK = {"method": "nuts", "chains": 2, "draws": 400, "target_accept": 0.9}
BIAS = np.array([0, 0, 0, 15, -10, 0, 0, 0])
SCALE = np.array([1, 1, 1, 1, 0.7, 1.5, 0, -1])
NOISE = np.array([2, 4, 8, 4, 4, 6, 10, 4])


def read(text, **options):
    return alma.read(table(text), kind="ratings", **options)


def panel(seed=0, strays=0, items=100):
    """Simulated: values around 500, each rated by 5 of 8 coders. The last two are of no use as
    they stand: one guesses, and one has the scale upside down."""
    rng = np.random.default_rng(seed)
    value = rng.normal(500, 10, items)
    coder = rng.permuted(np.tile(np.arange(8), (items, 1)), axis=1)[:, :5].ravel()
    item = np.arange(items).repeat(5)
    label = rng.normal(500 + BIAS[coder] + SCALE[coder] * (value[item] - 500), NOISE[coder])
    label[rng.choice(len(label), strays, replace=False)] += rng.choice([-80, 80, 9000], strays)
    return pd.DataFrame({"item": item, "coder": coder, "label": label, "gold": value[item]})


@pytest.fixture(scope="module")
def rated():
    return alma.read(panel(strays=10), kind="ratings")


@pytest.fixture(scope="module")
def rated_fit(rated):
    return alma.fit(rated, **QUICK)


def test_decimal_commas_and_missing_codes(tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text("item;coder;score;gold\na;u;2,5;3,0\na;v;-99,0;3\nb;u;1e1;\nb;v;n/a;\nc;u;;\n")
    data = alma.read(path, kind="ratings", missing=[-99, "N/A"])
    assert data.to_frame()["label"].tolist() == [2.5, 10]
    assert data.gold.to_dict() == {"a": 3}
    assert data.dropped == {"no label": 3}
    assert list(data.items) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a:u=1 a:v=good", "include 'good'"),
        ("a:u=1 a:v=inf", "finite"),
        ("a:u=1,200 a:v=900", "decimals or thousands"),
        ("a:u=1.200 a:v=9,5", "decimals or thousands"),
        ("a:u= a:v=", "no row with"),
    ],
)
def test_what_is_no_number_is_refused(text, message):
    with pytest.raises(alma.AlmaError, match=message):
        read(text)


def test_repeats_and_strays_are_reported():
    text = "a:u=1 a:u=2 a:v=3 b:u=2 b:v=999"
    notices = " ".join(read(text).notices)
    assert "1 repeat" in notices
    assert "far from the rest, such as '999'" in notices
    assert read(text, repeats="last").to_frame()["label"].tolist() == [2, 3, 2, 999]


def test_neither_row_order_nor_units_reach_the_model(rated):
    rows = rated.to_frame()[::-1]
    assert alma.read(rows, kind="ratings").fingerprint() == rated.fingerprint()
    for centre, unit in ((1e12, 10), (0, 1e-200), (0, 1e200)):
        moved = alma.read(rows.assign(label=centre + unit * rows["label"]), kind="ratings")
        np.testing.assert_allclose(
            moved.modelled.codes.label, rated.modelled.codes.label, atol=1e-5
        )


def test_identical_ratings_are_refused():
    with pytest.raises(alma.AlmaError, match="same number"):
        alma.fit(read("a:u=3 a:v=3 b:u=3"))


def test_the_mean_and_its_scores():
    gold = {"a": 1, "b": 5, "c": 4, "d": 0}
    data = read("a:u=1 a:v=3 b:u=4 c:u=6 c:v=8 d:u=9", gold=gold, known={"d": 0})
    mean = alma.aggregate(data, "mean")
    assert mean.labels.to_dict("list") == {"label": [2, 4, 7, 0], "rank": [3, 2, 1, 4]}
    found = alma.score(mean, data)
    pearson = stats.pearsonr([2, 4, 7], [1, 5, 4])[0]
    assert (found.items, found.rmse, found.mae) == pytest.approx((3, np.sqrt(11 / 3), 5 / 3))
    assert (found.pearson, found.spearman, found.kendall) == pytest.approx((pearson, 0.5, 1 / 3))
    assert found.coders.loc["v", "bias"] == 3
    assert alma.score(mean, {"a": 1, "b": 5}).mae == 1
    assert repr(alma.score(mean, {"a": 3, "b": 3})).endswith("MAE 1, no correlation is defined")


def test_densities_and_integrals_equal_brute_force():
    text = "a:u=1 a:v=1.5 a:w=9 b:u=2.2 b:v=6 c:w=4.1 d:u=3 d:w=3.3 e:u="
    data = read(text, known={"d": 2.5}).modelled
    design, labels = RatingModelling().whole(data)
    item, coder = data.codes[:2]
    bias, scale, noise = np.array([[0.1, -0.3, 0], [1, 0.6, -1.2], [0.1, 0.15, 0.6]])
    value, prior = np.array([0.3, -0.2, 1, 7, 0]), stats.norm(0.2, 0.9)

    @jax.jit
    def computed():
        found = NoisyRatings(design, value, bias, scale, noise, tails=4.5, prior=(0.2, 0.9))
        return found.log_prob(labels), *(found.log_marginal(labels, u) for u in ("item", "label"))

    def log_densities(values):
        spread, centre = (
            np.hypot(noise, design.rounding)[coder],
            bias[coder] + scale[coder] * values,
        )
        return stats.t.logpdf(labels, 4.5, centre, spread) - np.log(data.ruler.unit)

    given, by_item, by_label = computed()
    known, members = data.codes.known[3], np.eye(5)[item]
    answer = np.eye(5)[3] * (prior.logpdf(known) - np.log(data.ruler.unit))
    direct = log_densities(np.where(item == 3, known, value[item])) @ members + answer
    np.testing.assert_allclose(given, direct, atol=1e-4)

    grid = np.linspace(-8, 8, 8001)[:, None]
    terms = log_densities(np.where(item == 3, known, grid))
    joint = prior.logpdf(grid) + np.log(16 / 8000) + terms @ members
    np.testing.assert_allclose(by_item, logsumexp(joint, axis=0) + answer, atol=0.01)
    others = logsumexp(joint[:, item] - terms, axis=0)
    np.testing.assert_allclose(by_label, logsumexp(joint, axis=0)[item] - others, atol=0.01)


def test_minibatches_hold_each_label_once(rated):
    data = rated.modelled
    kept = np.arange(len(data)) % 3 > 0
    laid = RatingModelling().lay_out(
        data, exchangeable=True, batch_size=30, kept=Kept(None, kept), track_labels=True
    )
    design, labels = laid.blocks
    assert labels.shape[1] == 4
    assert design.mask.sum() == kept.sum()
    np.testing.assert_array_equal(labels.ravel()[laid.label_slot], data.codes.label)
    np.testing.assert_array_equal(design.coder.ravel()[laid.label_slot], data.codes.coder)


def test_values_survive_strays_and_bad_coders(rated, rated_fit):
    median = rated.to_frame().groupby("item")["label"].median()
    assert alma.score(rated_fit).pearson > 0.95 > median.corr(rated.gold)
    ranks = rated.gold.rank(ascending=False)
    assert ranks.between(rated_fit.labels["rank_low"], rated_fit.labels["rank_high"]).mean() > 0.85


def test_coders_are_profiled_in_the_ratings_units(rated_fit):
    coders = rated_fit.coders
    at_centre = BIAS + (SCALE - 1) * (rated_fit.data.modelled.ruler.centre - 500)
    np.testing.assert_allclose(coders["bias"] - coders["bias"][0], at_centre, atol=3)
    np.testing.assert_allclose(coders["scale"] / coders["scale"][0], SCALE, atol=0.25)
    # The strays make the tails heavy, and the t that is nearest to a normal is then narrower.
    as_t = stats.t.fit(stats.norm.ppf(np.linspace(0.001, 0.999, 999)), fdf=4, floc=0)[2]
    np.testing.assert_allclose(coders["noise"][1:], as_t * NOISE[1:], rtol=0.35)
    flags = ["", "", "", "biased", "biased", "", "spammer", "adversarial"]
    assert coders["flags"].tolist() == flags


def test_a_saved_fit_is_whole(rated, rated_fit, tmp_path):
    rated_fit.save(tmp_path / "fit.nc")
    for copy in (alma.open_fit(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(rated_fit))):
        pd.testing.assert_frame_equal(copy.labels, rated_fit.labels)
        pd.testing.assert_frame_equal(copy.coders, rated_fit.coders)
        assert copy.probabilities is None
        assert (copy.data.fingerprint(), repr(copy)) == (rated.fingerprint(), repr(rated_fit))


def test_the_next_ratings_come_from_the_best_coder_left(rated, rated_fit):
    advice = alma.next_labels(rated_fit)
    done = rated.to_frame().groupby("item")["coder"].agg(set)
    for item, coder in advice.table["coder"].items():
        assert (coder == 0) == (0 not in done[item])
        assert coder not in done[item]
    unexplained = rated_fit.labels["label"].std() * (1 - alma.score(rated_fit).pearson ** 2) ** 0.5
    assert advice.expected_error == pytest.approx(unexplained, rel=0.25)


@pytest.mark.slow
def test_known_answers_correct_a_crowd_that_is_off():
    rows = panel()
    rows["label"] = 2 * rows["label"] - 480
    known = rows.groupby("item")["gold"].first()[:25]
    fit = alma.fit(alma.read(rows, kind="ratings", known=known), **QUICK)
    assert alma.score(fit).rmse < 3
    assert alma.score(fit).coverage > 0.8
    assert fit.labels["label"][:25].tolist() == fit.labels["label_low"][:25].tolist() == list(known)
    assert fit.coders["scale"][0] == pytest.approx(2, abs=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("unit", ["item", "label"])
def test_loo_agrees_with_refitting(unit):
    fit = alma.fit(alma.read(panel(), kind="ratings"), **QUICK)
    estimate, refitted = alma.loo(fit, unit), alma.kfold(fit, unit)
    print(estimate, refitted)
    # A tenth of the labels is missing from each refit, which costs a little.
    assert -5 < estimate.elpd - refitted.elpd < 20


@pytest.mark.slow
def test_svi_is_near_the_sampler(rated, rated_fit):
    assert alma.fit(rated, method="svi").labels["label"].corr(rated_fit.labels["label"]) > 0.99


@pytest.mark.slow
def test_checks_find_that_a_skewed_scale_is_not_linear_and_pass_a_plain_one():
    rows = panel()
    plain = alma.fit(alma.read(rows, kind="ratings"), **QUICK)
    assert not alma.diagnose(plain).misfit
    skewed = alma.read(rows.assign(label=np.exp(rows["label"] / 15)), kind="ratings")
    assert "values" in alma.diagnose(alma.fit(skewed, priors={"linear": True}, **QUICK)).misfit
    again = alma.simulate(plain)
    assert again.to_frame()["label"].std() == pytest.approx(rows["label"].std(), rel=0.15)


@pytest.mark.slow
def test_new_items_are_not_drawn_to_the_old_average():
    old, new = panel(), panel(seed=1).assign(item=lambda rows: rows["item"] + 100)
    new = new[new["gold"] > 505]
    fit = alma.fit(alma.read(old, kind="ratings"), **QUICK)
    together = alma.fit(alma.read(pd.concat([old, new]), kind="ratings"), **QUICK).labels
    for coders in (new["coder"], new["coder"].replace(3, "newcomer")):
        predicted = alma.predict(fit, new.assign(coder=coders)).labels
        joint = together.loc[predicted.index]
        assert (predicted["label"] - joint["label"]).abs().mean() < 1
        widths = [(t["label_high"] - t["label_low"]).mean() for t in (predicted, joint)]
        assert widths[0] == pytest.approx(widths[1], rel=0.2)


def test_new_ratings_do_not_change_whether_they_pile_up(rated):
    heap = read("a:u=40 a:v=40 a:w=40 a:x=41 a:y=42 a:z=95")
    assert (heap.piles_up, heap.measured_by(rated.modelled.ruler).piles_up) == (True, False)
