"""The estimators that stand in for crowd-kit's."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import alma_models as alma
from alma_models.crowdkit import GLAD, MACE, BestLabels, DawidSkene, MajorityVote, OneCoinDawidSkene

ESTIMATORS = [MajorityVote, BestLabels, DawidSkene, OneCoinDawidSkene, MACE, GLAD]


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


def frame(*rows):
    return pd.DataFrame(rows, columns=["task", "worker", "label"])


SPLIT = frame(("s", "u", 0), ("s", "v", 0), ("s", "w", 1), ("t", "u", 1), ("t", "w", 0))


@pytest.mark.parametrize("estimator", [MajorityVote, BestLabels])
def test_a_task_without_labels_gets_none(estimator):
    table = frame(("s", "u", "x"), ("t", "u", "y"), ("blank", "u", np.nan), ("blank", "v", None))
    assert estimator().fit_predict(table).to_dict() == {"s": "x", "t": "y"}


@pytest.mark.parametrize("estimator", [MajorityVote(), BestLabels(), DawidSkene(inference="vb")])
def test_names_are_taken_as_they_are(estimator):
    names = ["A", "a", "1.1", "1.10", "01", "1", "NA", " a"]
    table = frame(*[(name, worker, name) for name in names for worker in names])
    estimator.fit(table, true_labels=pd.Series({"1.10": "a"}))
    assert estimator.labels_.to_dict() == dict(zip(names, names, strict=True)) | {"1.10": "a"}
    for index in (
        estimator.probas_.columns,
        estimator.skills_.index,
        estimator.result_.coders.index,
    ):
        assert index.tolist() == sorted(names)


@pytest.mark.parametrize(
    "labels", [[True, False], [1.5, 2.0], [1, "1"], [(1, 2), (3, 4)], pd.Categorical(["y", "x"])]
)
def test_labels_keep_their_types(labels):
    table = pd.DataFrame({"task": [0, 1], "worker": "u", "label": labels})
    assert list(map(repr, MajorityVote().fit_predict(table))) == list(map(repr, labels))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_batch_of_one_class_or_of_none(estimator):
    fitted = estimator().fit(SPLIT.assign(label="x"))
    assert fitted.labels_.to_dict() == {"s": "x", "t": "x"}
    assert fitted.probas_.to_dict("list") == {"x": [1, 1]}
    assert estimator().fit_predict(SPLIT[:0]).empty


def test_skills_weigh_the_votes():
    skills = pd.Series({"u": 0.1, "v": 0.2, "w": 0.9})
    fitted = MajorityVote().fit(SPLIT, skills)
    assert fitted.labels_.tolist() == [1, 0]
    np.testing.assert_allclose(fitted.probas_, [[0.25, 0.75], [0.9, 0.1]])
    assert fitted.skills_.tolist() == [0, 0, 1]
    numbered = SPLIT.assign(task=[0, 0, 0, 1, 1], worker=[0, 1, 2, 0, 2])
    assert MajorityVote().fit_predict(numbered, pd.Series([0, 0, 1])).tolist() == [1, 0]
    assert MajorityVote().fit_predict(numbered, true_labels=pd.Series([1, 1])).tolist() == [1, 1]
    with pytest.warns(alma.AlmaWarning, match="for true_labels, not skills"):
        assert MajorityVote().fit_predict(numbered, pd.Series([1, 1])).tolist() == [1, 1]


def test_a_missing_skill_is_refused_ignored_or_filled():
    skills = pd.Series({"u": 1.0, "w": 3.0})
    with pytest.raises(alma.AlmaError, match="no skill for 'v'"):
        MajorityVote().fit(SPLIT, skills)
    ignoring = MajorityVote(on_missing_skill="ignore")
    assert ignoring.fit_predict_proba(SPLIT, skills=skills).loc["s", 1] == 0.75
    with pytest.raises(alma.AlmaError, match="every task has another worker"):
        ignoring.fit(SPLIT, pd.Series({"v": 1.0}))
    assert clone(MajorityVote(2, "value")).fit_predict_proba(SPLIT, skills).loc["s", 1] == 0.5


def test_every_argument_acts_or_gets_a_notice(recwarn):
    assert MACE(random_state=3).seed == 3
    GLAD(labels_priors=None)
    BestLabels().fit(SPLIT, initial_error=None)
    DawidSkene().fit(SPLIT.assign(label=0), None, None)
    assert not [found for found in recwarn if "no use" in str(found.message)]
    for name, call in {
        "'n_iter', 'tol', 'initial_error_strategy'": lambda: DawidSkene(5, 0.1, "assign"),
        "n_restarts": lambda: MACE(n_restarts=3),
        "initial_error": lambda: DawidSkene().fit(SPLIT[:0], initial_error=pd.DataFrame()),
        "inference": lambda: MajorityVote(inference="vb").fit(SPLIT),
        "seed": lambda: BestLabels(seed=1).fit(SPLIT),
    }.items():
        with pytest.warns(alma.AlmaWarning, match=f"no use for .*{name}"):
            call()


def test_maces_arrays_are_in_order_of_appearance(tasks):
    spam = tasks.drop_duplicates("task").assign(worker=99, label="z")
    fitted = MACE(inference="vb").fit(pd.concat([spam, tasks]))
    assert fitted.spamming_[:, 0].argmax() == fitted.thetas_[0].argmax() == 0


@pytest.mark.slow
def test_glads_parameters_follow_the_workers_and_the_tasks(tasks):
    fitted = GLAD(inference="map").fit(tasks)
    assert fitted.alphas_.corr(fitted.skills_) > 0.9
    assert fitted.betas_.corr(tasks.groupby("task")["label"].nunique()) < -0.5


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
