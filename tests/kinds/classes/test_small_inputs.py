"""Small inputs that are easy to get wrong. `a:u=x` means that coder u gave item a the label x."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import alma_models as alma
from alma_models.kinds.registry import rules_for
from tests.helpers import CLASS_MODELS, RAGGED, draws, read, table

RULES = rules_for("classes")
BY_GIBBS = ["pooled", "dawid_skene", "mace"]  # which compiles soonest
QUICK = BY_GIBBS[:2]
ALIKE = ["pooled", "item_difficulty"]
LEARNT = ["hierarchical", "random_effects", "community", "nonparametric_community"]
# In these an item can mislead every coder at once. One flipped chain of four would give .75.
CAN_MISLEAD = ["consensus", "shared_mistakes", "carpenter", "item_difficulty"]
WITHOUT_PRIORS = CAN_MISLEAD[:2]


def models(but=()):
    slow = [
        pytest.param(n, marks=pytest.mark.slow) for n in CLASS_MODELS if n not in (*QUICK, *but)
    ]
    return [*(name for name in QUICK if name not in but), *slow]


every_model = pytest.mark.parametrize("name", models())


def fit(data, name, **options):
    return alma.fit(data, name, **{"method": "gibbs" if name in BY_GIBBS else "auto", **options})


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {"method": method}) for name in QUICK for method in ("gibbs", "vb")),
        ("mace", {"method": "vb"}),
        *(pytest.param(n, {}, marks=pytest.mark.slow) for n in CLASS_MODELS if n not in QUICK),
    ],
    ids=str,
)
def test_coders_who_share_no_item(name, options):
    result = fit(read("a:u=x a:v=x b:w=y b:z=y"), name, **options)
    assert result.labels["label"].tolist() == ["x", "y"]
    assert (result.labels["confidence"] > 0.7).all()


@every_model
def test_one_label_against_two_is_not_certain(name):
    result = fit(read("a:u=x a:v=x b:u=y b:v=y c:u=x c:v=x c:w=y"), name)
    assert 0.6 < result.probabilities.loc["c", "x"] < 0.93


@pytest.mark.parametrize("blank", ["", "  ", None, np.nan, pd.NA])
def test_a_row_without_a_label_is_dropped_and_counted(blank):
    extra = pd.DataFrame(
        {"item": ["a"], "coder": ["silent"], "label": pd.Series([blank], dtype=object)}
    )
    with pytest.warns(alma.AlmaWarning) as caught:
        data = alma.read(pd.concat([table(RAGGED), extra]))
    assert "Dropped 1 row with no label." in [str(warning.message) for warning in caught]
    assert data.dropped == {"no label": 1}
    one, other = (alma.fit(labels, chains=2, draws=100) for labels in (data, read(RAGGED)))
    pd.testing.assert_frame_equal(one.coders, other.coders)


@pytest.mark.arviz
@every_model
def test_an_item_without_labels_stays_at_the_prevalence(name):
    import arviz as az

    result = fit(read(RAGGED + " g:u="), name)
    prevalence = draws(result, "prevalence").mean(axis=0)
    if result.model.calibrated:  # by Laplace's rule, from the other six items
        prevalence = (result.probabilities.drop("g").sum() + 1) / (6 + 3)
    np.testing.assert_allclose(result.probabilities.loc["g"], prevalence, atol=1e-4)
    score = alma.loo(result)
    assert score.pointwise.loc["g", "count"] == 0
    assert score.elpd == pytest.approx(score.pointwise["elpd"].drop("g").sum())
    assert np.isfinite(az.loo(result.idata).se)


def test_repeats_are_kept_and_reported_or_reduced():
    with pytest.warns(alma.AlmaWarning, match="Kept 2 repeats"):
        assert read("c:u=x c:u=x c:u=x c:v=y").votes().tolist() == [[3, 1]]
    for repeats, votes in (("first", [1, 1]), ("last", [0, 2]), ("distinct", [1, 2])):
        data = read("c:u=x c:u=x c:u=y c:v=y", repeats=repeats)
        assert data.votes().tolist() == [votes]
        assert data.dropped == {"a repeated label": 4 - sum(votes)}


@pytest.mark.parametrize("name", [*RULES, *models()])
def test_a_tie_is_flagged_and_row_order_is_nothing(name):
    run = alma.aggregate if name in RULES else fit
    one, other = (run(read(rows), name) for rows in ("a:u=x a:v=y", "a:v=y a:u=x"))
    assert one.labels.loc["a", "tie"]
    pd.testing.assert_frame_equal(one.labels, other.labels)
    pd.testing.assert_frame_equal(one.coders, other.coders)


@pytest.mark.parametrize(
    ("spellings", "name"),
    [([1, "1", 1.0], 1), (["1", "1.0"], "1"), (["Yes", "yes ", "Yes"], "Yes")],
)
def test_spellings_of_one_class(spellings, name):
    frame = pd.DataFrame(
        {"item": 0, "coder": range(len(spellings)), "label": pd.Series(spellings, dtype=object)}
    )
    for rows in (frame, frame[::-1]):
        with pytest.warns(alma.AlmaWarning, match="as one class"):
            assert list(alma.read(rows).classes) == [name]


@pytest.mark.parametrize("role", ["gold", "known"])
def test_an_answer_that_no_coder_used(role):
    with pytest.raises(alma.AlmaError, match=f"{role} answers include 'q'.*classes="):
        read("a:u=x b:u=y", **{role: {"a": "q"}})
    assert getattr(read("a:u=x b:u=y", classes=list("xyq"), **{role: {"a": "q"}}), role)["a"] == "q"


@every_model
def test_an_unused_class_and_a_coder_with_one_answer(name):
    rows = [f"{n}:u=x {n}:v={truth} {n}:w={truth}" for n, truth in enumerate("xy" * 6)]
    result = fit(read(" ".join(rows), classes=list("xyz")), name)
    assert list(result.probabilities) == list("xyz")
    assert np.isfinite(result.coders.select_dtypes("number")).all(axis=None)
    assert result.coders["flags"].str.contains("spammer").tolist() == [True, False, False]


@pytest.mark.parametrize(
    "name", [*models(), pytest.param("dawid_skene by nuts", marks=pytest.mark.slow)]
)
def test_no_chain_flips(name):
    name, _, method = name.partition(" by ")
    data = read(
        " ".join(f"{n}:{coder}={truth}" for n, truth in enumerate("xy" * 10) for coder in "uvw")
    )
    for seed in range(5):
        result = fit(data, name, seed=seed, **({"method": method} if method else {}))
        assert alma.diagnose(result).reliable
        assert result.run.checks["restarts"] == 0
        assert "".join(result.labels["label"]) == "xy" * 10
        assert result.labels["confidence"].min() > (0.9 if name in CAN_MISLEAD else 0.98)


@pytest.mark.slow
def test_a_small_hierarchy_with_gaps_and_groups(tmp_path):
    parts = {}
    for seed, (group, share) in enumerate({"north": 0.1, "south": 0.8}.items()):
        given = {"prevalence": [1 - share, share], "confusion": [[0.85, 0.15], [0.15, 0.85]]}
        frame = alma.simulate(items=25, coders=7, parameters=given, seed=seed).to_frame()
        parts[group] = frame.assign(item=frame["item"] + 25 * seed, site=group)
    data = alma.read(pd.concat(parts.values()), group="site")
    result = alma.fit(data, "hierarchical")
    assert result.run.checks["divergences"] == 0
    assert alma.diagnose(result).reliable
    found = result.prevalence_by_group["prevalence"]
    for group, part in parts.items():
        assert found[group, 1] == pytest.approx(part["gold"].mean(), abs=0.08)
    assert result.prevalence.loc[1, "prevalence"] == pytest.approx(found[:, 1].mean())

    result.save(tmp_path / "fit.nc")
    again = alma.open_fit(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(again.prevalence_by_group, result.prevalence_by_group)
    tied = table("n:0=0 n:1=1 s:0=0 s:1=1").assign(site=["north"] * 2 + ["south"] * 2)
    assert alma.predict(again, alma.read(tied, group="site")).labels["label"].tolist() == [0, 1]
    with pytest.raises(alma.AlmaError, match="no group"):
        alma.predict(again, tied)


@pytest.mark.arviz
@pytest.mark.parametrize("method", ["gibbs", pytest.param("nuts", marks=pytest.mark.slow)])
def test_counted_patterns_equal_the_expanded_table(method):
    wide = pd.DataFrame(
        [list("xxx"), list("xxy"), list("yxx"), list("yyy"), ["y", "y", None]], columns=list("uvw")
    )
    counts = [40, 6, 3, 25, 5]
    counted = alma.read(wide.assign(n=counts), format="patterns")
    long = (
        wide.loc[wide.index.repeat(counts)].reset_index(drop=True).rename_axis("item").reset_index()
    )
    expanded = alma.read(long.melt("item", var_name="coder", value_name="label"))
    assert len(counted) == len(expanded)
    one, other = (alma.fit(data, "dawid_skene", method=method) for data in (counted, expanded))
    np.testing.assert_allclose(
        one.probabilities.loc[wide.index.repeat(counts)], other.probabilities, atol=0.02
    )
    np.testing.assert_allclose(one.confusion, other.confusion, atol=0.01)
    assert one.coders["labels"].equals(other.coders["labels"])
    for score in (alma.loo, alma.waic):
        for unit in ("item", "label"):
            a, b = score(one, unit), score(other, unit)
            assert (a.elpd, a.se, a.p) == pytest.approx((b.elpd, b.se, b.p), abs=0.4)
    assert one.idata.log_likelihood["label"].shape == other.idata.log_likelihood["label"].shape


@pytest.mark.parametrize("name", models(but=[*ALIKE, *LEARNT, *WITHOUT_PRIORS, "ordinal"]))
def test_the_expert_prevails(name):
    least = 0.8 if name == "glad" else 0.85  # in glad, the item may be hard for both
    for expert, label in (("u", "x"), ("v", "y")):
        priors = {"accuracy": {"u": 0.6, "v": 0.6, expert: 0.95}, "strength": 20}
        assert fit(read("a:u=x a:v=y"), name, priors=priors).probabilities.loc["a", label] > least


@pytest.mark.slow
def test_the_expert_on_a_scale_prevails_as_far_as_the_thresholds_are_known():
    shift, wobble = np.random.default_rng(0).normal(size=(2, 100_000))
    expert, other = (
        expit((0.5 + 0.4 * shift) * np.arctanh(accuracy) / 0.25 * np.exp(wobble / 20**0.5)).mean()
        for accuracy in (0.95, 0.6)
    )
    result = fit(
        read("a:u=x a:v=y"), "ordinal", priors={"accuracy": {"u": 0.95, "v": 0.6}, "strength": 20}
    )
    expected = expit(logit(expert) - logit(other))
    assert result.probabilities.loc["a", "x"] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("name", ["dawid_skene", "mace"])
@pytest.mark.slow
def test_a_known_answer_is_certain_and_informs_the_coders(data_dir, name):
    plain, informed = (fit(alma.load("anesthesia", known=known), name) for known in (None, {12: 3}))
    assert plain.probabilities.loc["12", "3"] < 0.9
    assert informed.labels.loc["12"].tolist() == ["3", 1.0, False]
    # Coder 1 called that patient 2 three times.
    assert informed.confusion.loc[("1", "3"), "3"] < plain.confusion.loc[("1", "3"), "3"] - 0.01


@pytest.mark.parametrize("name", models(but=ALIKE + LEARNT))
def test_a_proven_coder_outweighs_a_newcomer(name, tmp_path):
    rows = " ".join(f"{n}:{coder}={truth}" for n, truth in enumerate("xy" * 25) for coder in "uvw")
    fit(read(rows), name).save(tmp_path / "fit.nc")
    result = alma.predict(alma.open_fit(tmp_path / "fit.nc"), table("new:u=x new:newcomer=y"))
    assert result.probabilities.loc["new", "x"] > 0.8
    assert result.coders["new"].to_dict() == {"newcomer": True, "u": False}


def test_one_class_is_named_as_the_cause():
    with pytest.raises(alma.AlmaError, match="only one class, 'x'"):
        alma.fit(read("a:u=x a:v=x"))


@pytest.mark.slow
def test_the_middle_of_a_scale_gets_weight():
    data = read("a:u=1 a:v=2 a:w=4 a:z=5", classes=list("12345"))
    ordered, nominal = (alma.fit(data, name) for name in ("ordinal", "dawid_skene"))
    assert ordered.labels.loc["a", "label"] == "3"
    assert nominal.probabilities.loc["a"].idxmin() == "3"


@pytest.mark.slow
def test_nothing_is_as_large_as_items_by_coders():
    """Such a table would take 1 GB in single bytes; benchmarks/ measures the whole process."""
    tracemalloc.start()
    try:
        data = alma.simulate(
            items=100_000, coders=10_000, labels_per_item=3, priors={"prevalence": 99}
        )
        result = alma.fit(alma.read(data.to_frame()))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.method == "vb"
    assert alma.score(result).accuracy > alma.score(alma.aggregate(data, "majority"), data).accuracy
    assert peak < 1000 * len(data)
