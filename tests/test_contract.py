"""Every registered model, through every method and all that follows a fit.

`EXPECTED` says what each model must do. Each check is a test of its own, so that a known miss in
one excuses no other.
"""

import functools
import itertools
import pickle
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import alma_models as alma
from alma_models.data.consensus import tables_in
from alma_models.inference.binding import BoundModel
from alma_models.inference.methods import METHODS, offered
from alma_models.models import REGISTRY
from tests.examples import example, quality
from tests.helpers import CLASS_MODELS


class Expected(NamedTuple):
    methods: str  # it must refuse the others
    score: float  # the least on its example, for the fit and for its predictions
    rhat: float = 1.2  # the most, in a run too short to pass its own checks
    misses: Mapping[tuple[str, str], str] = {}  # for a check and a method, why it fails
    settings: Mapping[str, dict] = {}  # by method
    predicts: bool = True


CONJUGATE, SMOOTH, POOLING = "nuts gibbs svi vb map", "nuts svi map", "nuts svi"
# A hidden layer has no smooth, single mode. A sparse prior on words has none, and mixes slowly.
LINEAR = {method: {"hidden": 0} for method in ("nuts", "svi", "map")}
FLAT_WORDS = {method: {"vocabulary": 1} for method in ("nuts", "map")}
PAIRED = {method: {"pairs": [(0, 1)]} for method in METHODS}
NETWORK, ONE_PEAK = f"{SMOOTH} adam", "nuts svi laplace map"
FEATURES_ALONE = dict.fromkeys(
    itertools.product(("finds_the_truth", "predicts"), NETWORK.split()),
    "it answers from the features alone, and the simulated classes have noise beyond them",
)

# The simple rules score .87 on classes (.95 with features, .94 on a scale), .79 on sequences, .96
# on mentions, .95 on best-worst, .93 on comparisons (.86 with features) and .83 on ratings (.99).
EXPECTED = {
    ("pooled", "classes"): Expected(CONJUGATE, 0.83),
    ("one_coin", "classes"): Expected(CONJUGATE, 0.87),
    ("class_conditional", "classes"): Expected(CONJUGATE, 0.84),
    ("dawid_skene", "classes"): Expected(CONJUGATE, 0.87),
    ("consensus", "classes"): Expected("nuts gibbs svi vb map", 0.84),
    ("shared_mistakes", "classes"): Expected(CONJUGATE, 0.84),
    ("mace", "classes"): Expected(CONJUGATE, 0.87),
    ("carpenter", "classes"): Expected(SMOOTH, 0.83),
    ("glad", "classes"): Expected(SMOOTH, 0.86),
    ("item_difficulty", "classes"): Expected(POOLING, 0.83, predicts=False),
    ("random_effects", "classes"): Expected(POOLING, 0.86, rhat=1.8, predicts=False),
    ("hierarchical", "classes"): Expected(POOLING, 0.87),
    # Short runs of these two mix slowly, because the communities can change places.
    ("community", "classes"): Expected("nuts gibbs svi", 0.85, rhat=1.5),
    ("nonparametric_community", "classes"): Expected("nuts gibbs svi", 0.83, rhat=1.8),
    ("subtypes", "classes"): Expected(CONJUGATE, 0.85),
    ("covariance", "classes"): Expected(SMOOTH, 0.84, settings=PAIRED),
    ("lure", "classes"): Expected(CONJUGATE, 0.82),
    ("ordinal", "classes"): Expected(SMOOTH, 0.885),
    ("regression", "classes"): Expected(POOLING, 0.85),
    ("regression", "ratings"): Expected(POOLING, 0.83),
    ("autoencoder", "classes"): Expected("map adam", 0.82),
    ("conal", "classes"): Expected(NETWORK, 0.91, settings=LINEAR),
    ("crowd_layer", "classes"): Expected(NETWORK, 0.9, settings=LINEAR),
    ("crowd_layer", "ratings"): Expected(NETWORK, 0.94, settings=LINEAR),
    ("feature_dawid_skene", "classes"): Expected(NETWORK, 0.93, settings=LINEAR),
    ("soft_label", "classes"): Expected(NETWORK, 0.93, misses=FEATURES_ALONE, settings=LINEAR),
    ("hmm_crowd", "sequences"): Expected(CONJUGATE, 0.79, settings=FLAT_WORDS),
    ("bsc", "sequences"): Expected(CONJUGATE, 0.9, settings=FLAT_WORDS),
    ("crf_ma", "sequences"): Expected(SMOOTH, 0.74),
    ("mpa", "mentions"): Expected(CONJUGATE, 0.97),
    ("best_worst", "best_worst"): Expected(ONE_PEAK, 0.93),
    ("bradley_terry", "comparisons"): Expected(ONE_PEAK, 0.885),
    ("thurstone", "comparisons"): Expected(ONE_PEAK, 0.885),
    ("gppl", "comparisons"): Expected(SMOOTH, 0.87),
    ("clustered_gppl", "comparisons"): Expected(SMOOTH, 0.87),
    ("crowd_gppl", "comparisons"): Expected(SMOOTH, 0.92),
    ("rating", "ratings"): Expected(POOLING, 0.835),
}
# The short tests run each model on its first kind by its cheapest method, and these beside, so that
# every method runs. `make reproduce` has the rest.
CHEAPEST_FIRST = ("vb", "map", "laplace", "adam", "gibbs", "svi", "nuts")
QUICK = [
    *(("dawid_skene", "classes", method) for method in ("gibbs", "nuts", "svi", "map")),
    *(("consensus", "classes", method) for method in ("gibbs", "map")),
    ("crowd_layer", "ratings", "adam"),
    ("bradley_terry", "comparisons", "laplace"),
]
SHORT = {"gibbs": {"chains": 2, "draws": 300}}
SHORT["nuts"] = SHORT["gibbs"] | {"warmup": 200, "max_tree_depth": 6, "target_accept": 0.8}


@functools.cache
def data_for(name, kind, linear):
    return example(kind, REGISTRY[name].features, name == "ordinal", linear)


def set_up(name, kind, method):
    settings = EXPECTED[name, kind].settings.get(method, {})
    return data_for(name, kind, "hidden" in settings), REGISTRY[name](**settings)


@functools.lru_cache(maxsize=1)  # a run's checks follow each other
def fitted(name, kind, method):
    return alma.fit(*set_up(name, kind, method), method=method, **SHORT.get(method, {}))


def converges(fit, copy, expected):
    if fit.run.gives == "exact":
        assert fit.run.checks["max_rhat"] < expected.rhat
    else:
        assert not fit.run.problems


def has_whole_tables(fit, copy, expected):
    assert fit.labels.index.equals(fit.data.items)
    assert fit.coders.index.equals(fit.data.coders)
    assert fit.coders["labels"].sum() == len(fit.data)
    if fit.confusion is not None:
        np.testing.assert_allclose(fit.probabilities.sum(axis=1), 1)
        np.testing.assert_allclose(fit.confusion.sum(axis=1), 1, atol=1e-4)
        assert fit.coders["accuracy"].between(0.5, 0.97).all()


def beats_guessing(fit, copy, expected):
    """What is left to ask of a model that is known to miss its score."""
    assert quality(fit, fit.data) > 0.7


def finds_the_truth(fit, copy, expected):
    assert quality(fit, fit.data) >= expected.score


def is_saved_whole(fit, copy, expected):
    for again in (copy, pickle.loads(pickle.dumps(fit))):
        assert tables_in(again).keys() == tables_in(fit).keys()
        for title, table in tables_in(fit).items():
            pd.testing.assert_frame_equal(getattr(again, title), table)
        assert (again.run, repr(again)) == (fit.run, repr(fit))
        np.testing.assert_equal(again._posterior.by_chain(), fit._posterior.by_chain())


def cross_validates(fit, copy, expected):
    score, observations = alma.loo(copy), fit.data.modelled.observations("item")
    assert np.isfinite(score.elpd)
    # Scores in the sample, less those out of it. Unlike `elpd`, this is free of the labels' units.
    assert 0 < score.p < len(fit.data)
    if fit.data.kind != "ratings":  # whose labels have densities, which can exceed 1
        assert score.p < -score.elpd
    assert score.pointwise.index.equals(observations.index)


def simulates(fit, copy, expected):
    again = alma.simulate(copy)
    assert (len(again), again.coders.tolist()) == (len(fit.data), fit.data.coders.tolist())


def predicts(fit, copy, expected):
    if not expected.predicts:
        with pytest.raises(alma.AlmaError, match="cannot predict"):
            alma.predict(copy, fit.data)
        return
    predicted = alma.predict(copy, fit.data)
    assert quality(predicted, fit.data) >= expected.score
    if fit.data.kind == "comparisons":  # of which the outcomes are predicted too
        assert len(predicted.probabilities) == len(fit.data)
        assert predicted.probabilities.to_numpy().max(axis=1).mean() > 0.55


def cases():
    always = (converges, has_whole_tables, beats_guessing, finds_the_truth)
    always += (is_saved_whole, simulates, predicts)
    for (name, kind), expected in EXPECTED.items():
        first_kind = next(own for model, own in EXPECTED if model == name)
        cheapest = next(method for method in CHEAPEST_FIRST if method in expected.methods.split())
        for method in expected.methods.split():
            run = name, kind, method
            is_quick = run in QUICK or (method == cheapest and kind == first_kind)
            for check in (*always, cross_validates) if method in SHORT else always:
                marks = [] if is_quick else [pytest.mark.slow]
                if reason := expected.misses.get((check.__name__, method)):
                    miss = pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True)
                    marks.append(miss)
                yield pytest.param(run, check, marks=marks, id="-".join([*run, check.__name__]))


@pytest.fixture(scope="module")
def reopened(tmp_path_factory):
    @functools.lru_cache(maxsize=1)
    def save_and_open(fit):
        fit.save(path := tmp_path_factory.mktemp("contract") / "fit.nc")
        return alma.open_fit(path)

    return save_and_open


def test_every_model_has_its_expectations():
    assert {(name, kind) for name in REGISTRY for kind in REGISTRY[name].kinds} == set(EXPECTED)


@pytest.mark.parametrize(("run", "check"), list(cases()))
def test_contract(reopened, run, check):
    fit = fitted(*run)
    check(fit, reopened(fit), EXPECTED[run[:2]])


@pytest.mark.slow
@pytest.mark.parametrize(("name", "kind"), EXPECTED)
def test_other_methods_are_refused_with_those_that_work(name, kind):
    usable = EXPECTED[name, kind].methods.split()
    for method in METHODS.keys() - usable:
        with pytest.raises(alma.AlmaError, match=f"It can use: {', '.join(usable)}\\."):
            alma.fit(*set_up(name, kind, method), method=method)


@pytest.mark.parametrize("name", CLASS_MODELS)
def test_what_a_model_declares_is_what_trial_finds(crowd, name):
    model = CLASS_MODELS[name]
    undeclared = alma.models.model(priors=model.make_priors)(model.function)
    found, declared = (BoundModel.of(each, crowd) for each in (undeclared, model))
    assert offered(found) == offered(declared)
    assert found.structure.exchangeable == declared.structure.exchangeable
    assert "References" in repr(model)
