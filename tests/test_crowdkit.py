"""The estimators that stand in for crowd-kit's."""

import numpy as np
import pytest
from sklearn.base import clone

import alma_models as alma
from alma_models.crowdkit import BestLabels, DawidSkene, MajorityVote


@pytest.fixture(scope="module")
def tasks(crowd):
    return crowd.to_frame().rename(columns={"item": "task", "coder": "worker"})


def test_the_results_are_a_fits_under_crowd_kits_names(tasks, crowd_fit):
    estimator = clone(DawidSkene(n_iter=100, inference="gibbs"))
    labels = estimator.fit_predict(tasks)
    assert (labels.name, labels.index.name) == ("agg_label", "task")
    assert labels.tolist() == crowd_fit.labels["label"].tolist()
    np.testing.assert_allclose(estimator.probas_, crowd_fit.probabilities)
    assert estimator.errors_.loc[(0, "y"), "x"] == crowd_fit.confusion.loc[(0, "x"), "y"]


def test_true_labels_are_conditioned_on_and_other_columns_ignored(tasks):
    wrong = tasks.groupby("task")["gold"].first().map({"x": "y", "y": "z", "z": "x"})[:3]
    for estimator in (MajorityVote(), BestLabels()):
        probabilities = estimator.fit_predict_proba(tasks.assign(count=7, start=1), wrong)
        assert probabilities[:3].idxmax(axis=1).equals(wrong)
        assert estimator.skills_.between(0.6, 1).all()


def test_a_prior_of_crowd_kits_is_refused_and_not_ignored():
    with pytest.raises(alma.AlmaError, match="'alpha'"):
        alma.crowdkit.MACE(alpha=2)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["MajorityVote", "DawidSkene", "OneCoinDawidSkene", "MACE", "GLAD"]
)
def test_changing_the_import_is_enough(tasks, name):
    peer = pytest.importorskip("crowdkit.aggregation")
    ours, theirs = (getattr(home, name)().fit(tasks) for home in (alma.crowdkit, peer))
    clear = ours.probas_.max(axis=1) > 0.8
    assert (ours.labels_[clear] == theirs.labels_[ours.labels_.index][clear]).mean() > 0.98
    assert (ours.labels_.name, ours.probas_.shape) == (theirs.labels_.name, theirs.probas_.shape)
    if name == "DawidSkene":
        errors = theirs.errors_.loc[ours.errors_.index, ours.errors_.columns]
        assert np.corrcoef(errors.to_numpy().ravel(), ours.errors_.to_numpy().ravel())[0, 1] > 0.98
