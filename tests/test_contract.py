"""Every registered model, through every method that it offers and all that follows a fit."""

import functools
import pickle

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

# One run for each kind and each method; `make reproduce` has the rest.
QUICK = [
    *(("dawid_skene", "classes", method) for method in ("gibbs", "nuts", "svi", "vb", "map")),
    ("glad", "classes", "map"),
    ("mace", "classes", "vb"),
    ("crowd_layer", "ratings", "adam"),
    ("bsc", "sequences", "vb"),
    ("mpa", "mentions", "vb"),
    ("bradley_terry", "comparisons", "map"),
    ("best_worst", "best_worst", "map"),
]
# Their parts can change places or signs. Their fits say so, and other methods are their defaults.
SLOW_TO_MIX = ("community", "nonparametric_community", "crowd_gppl", "conal")
SHORT = {"gibbs": {"chains": 2, "draws": 300}}
SHORT["nuts"] = SHORT["gibbs"] | {"warmup": 200, "max_tree_depth": 6, "target_accept": 0.8}
RUNS = [
    pytest.param(*run, marks=[] if run in QUICK else pytest.mark.slow)
    for name, model in REGISTRY.items()
    for run in ((name, kind, method) for kind in model.kinds for method in METHODS)
]


@functools.cache
def data_for(name, kind, linear):
    return example(kind, REGISTRY[name].features, name == "ordinal", linear)


@pytest.mark.parametrize(("name", "kind", "method"), RUNS)
def test_contract(tmp_path, name, kind, method):
    model = REGISTRY[name]
    # A hidden layer has no smooth, single mode. A sparse prior on words has none, and mixes slowly.
    if linear := "hidden" in model.priors and method != "adam":
        model = model(hidden=0)
    if "vocabulary" in model.priors and method in ("map", "nuts"):
        model = model(vocabulary=1)
    data = data_for(name, kind, linear)
    bound = BoundModel.of(model, data)
    if method not in offered(bound):
        with pytest.raises(alma.AlmaError, match=f"It can use: {offered(bound)[0]}"):
            alma.fit(data, name, method=method)
        return
    exact = METHODS[method].gives == "exact"
    fit = alma.fit(data, model, method=method, **SHORT.get(method, {}))
    if exact:  # too short a run to pass its checks
        assert fit.run.checks["max_rhat"] < 1.2 or name in SLOW_TO_MIX
    else:
        assert not fit.run.problems
    assert fit.labels.index.equals(data.items)
    assert fit.coders.index.equals(data.coders)
    assert fit.coders["labels"].sum() == len(data)
    # soft_label answers from the features alone, and the simulated classes have noise beyond them.
    assert quality(fit, data) > (0.7 if name == "soft_label" else quality(None, data) - 0.05)
    if fit.confusion is not None:
        np.testing.assert_allclose(fit.probabilities.sum(axis=1), 1)
        np.testing.assert_allclose(fit.confusion.sum(axis=1), 1, atol=1e-4)
        assert fit.coders["accuracy"].between(0.5, 0.97).all()

    fit.save(tmp_path / "fit.nc")
    for copy in (pickle.loads(pickle.dumps(fit)), alma.open_fit(tmp_path / "fit.nc")):
        assert tables_in(copy).keys() == tables_in(fit).keys()
        for title, table in tables_in(fit).items():
            pd.testing.assert_frame_equal(getattr(copy, title), table)
        assert (copy.run, repr(copy)) == (fit.run, repr(fit))
        np.testing.assert_equal(copy._posterior.by_chain(), fit._posterior.by_chain())

    if exact:
        score = alma.loo(copy)
        assert 0 < score.p < -score.elpd < np.inf or kind == "ratings"  # a density can exceed 1
        assert score.pointwise.index.equals(data.modelled.observations("item").index)
    again = alma.simulate(copy)
    assert (len(again), again.coders.tolist()) == (len(data), data.coders.tolist())
    if bound.local and kind == "classes":
        with pytest.raises(alma.AlmaError, match="cannot predict"):
            alma.predict(copy, data)
    elif kind == "comparisons":  # of which the outcomes are predicted
        chances = alma.predict(copy, data).probabilities
        assert len(chances) == len(data)
        assert chances.to_numpy().max(axis=1).mean() > 0.4
    else:
        tied = np.mean(fit.labels.get("tie", 0))  # those may go either way
        assert quality(alma.predict(copy, data), data) > quality(fit, data) - 0.05 - tied


@pytest.mark.parametrize("name", CLASS_MODELS)
def test_what_a_model_declares_is_what_trial_finds(crowd, name):
    model = CLASS_MODELS[name]
    undeclared = alma.models.model(priors=model.make_priors)(model.function)
    found, declared = (BoundModel.of(each, crowd) for each in (undeclared, model))
    assert offered(found) == offered(declared)
    assert found.structure.exchangeable == declared.structure.exchangeable
    assert "References" in repr(model)
