"""Every model of class labels, through every method that it offers and all that follows a fit."""

import pickle

import numpy as np
import pandas as pd
import pytest

import alma_models as alma
from alma_models.inference.methods import METHODS, offered
from alma_models.inference.task import Subject
from tests.helpers import CLASS_MODELS

TABLES = ("labels", "probabilities", "coders", "confusion", "prevalence")
OPTIONAL_TABLES = ("difficulty", "communities", "membership")
QUICKEST = dict.fromkeys(["carpenter", "glad", "ordinal"], "map")
QUICKEST |= dict.fromkeys(["mace", "subtypes", "lure"], "vb")
# Left to `make reproduce`; test_zoo.py and test_own_models.py cover their machinery.
SLOWEST = ["community", "nonparametric_community", "item_difficulty", "random_effects"]
RUNS = [
    *((name, QUICKEST.get(name, "auto")) for name in CLASS_MODELS if name not in SLOWEST),
    *(("dawid_skene", method) for method in ("nuts", "svi", "vb", "map")),
]
RUNS += [
    pytest.param(name, method, marks=pytest.mark.slow)
    for name in CLASS_MODELS
    for method in METHODS
    if (name, method) not in RUNS
]


@pytest.mark.parametrize(("name", "method"), RUNS)
def test_contract(crowd, tmp_path, name, method):
    if name == "ordinal":  # the crowd's classes are no scale
        given = {"prevalence": [1 / 3] * 3, "noise": 0.25, "shift": 0, "gaps": 1}
        sizes = {"items": 120, "coders": 6, "labels_per_item": 3, "classes": 3}
        crowd = alma.simulate(name, **sizes, parameters=given)
    subject = Subject.of(CLASS_MODELS[name], crowd)
    if method not in ("auto", *offered(subject)):
        with pytest.raises(alma.AlmaError, match="It can use: nuts"):
            alma.fit(crowd, name, method=method)
        return
    fit = alma.fit(crowd, name, method=method)
    if fit.method == "gibbs" or "community" not in name:  # whose mixture suits only gibbs
        assert alma.diagnose(fit).reliable, fit.run.problems
    vote = alma.score(alma.aggregate(crowd, "majority"), crowd)
    assert alma.score(fit).accuracy > vote.accuracy - 0.04
    np.testing.assert_allclose(fit.probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(fit.confusion.sum(axis=1), 1, atol=1e-5)
    assert fit.coders["accuracy"].between(0.6, 0.95).all()

    fit.save(tmp_path / "fit.nc")
    for copy in (pickle.loads(pickle.dumps(fit)), alma.open_fit(tmp_path / "fit.nc")):
        for table in (*TABLES, *(t for t in OPTIONAL_TABLES if getattr(fit, t) is not None)):
            pd.testing.assert_frame_equal(getattr(copy, table), getattr(fit, table))
        assert (copy.run, repr(copy)) == (fit.run, repr(fit))
        np.testing.assert_equal(copy._posterior.by_chain(), fit._posterior.by_chain())

    if fit.run.gives == "exact":
        assert -3 * np.log(3) < alma.loo(copy).elpd / len(crowd.items) < -1.5
    assert (
        alma.simulate(copy)
        .to_frame()[["item", "coder"]]
        .equals(crowd.to_frame()[["item", "coder"]])
    )
    if subject.structure.within("item"):
        with pytest.raises(alma.AlmaError, match="cannot predict"):
            alma.predict(copy, crowd)
        return
    predicted = alma.predict(copy, crowd)
    assert np.abs(predicted.probabilities - fit.probabilities).to_numpy().mean() < 0.02


@pytest.mark.parametrize("name", CLASS_MODELS)
def test_what_a_model_declares_is_what_trial_finds(crowd, name):
    model = CLASS_MODELS[name]
    undeclared = alma.models.model(priors=model.make_priors)(model.function)
    found, declared = (Subject.of(each, crowd) for each in (undeclared, model))
    assert offered(found) == offered(declared)
    assert found.structure.exchangeable == declared.structure.exchangeable
    assert "References" in repr(model)
