"""What the default priors expect of a coder, from 2 classes to 1,000."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logsumexp

import alma_models as alma
from alma_models.kinds.classes.acquisition import _counted_confusion
from tests.helpers import read

DRAWS = 2000


@cache
def with_classes(classes):
    names = [str(number) for number in range(classes)]
    return read("a:u=0 a:v=0 b:u=1 b:v=1", classes=names, features=features())


def features():
    return pd.DataFrame({"size": [0.0, 1.0]}, ["a", "b"])


# Each draws a coder's accuracy on one class, by the equations in the manual.
def of_row(rng, row):
    return rng.beta(row[0], row[1:].sum(), DRAWS)


def rows(rng, priors, classes):
    return of_row(rng, priors.confusion.reshape(-1, classes)[0])


def coin(rng, priors, classes):
    return of_row(rng, priors.accuracy[0])


def mace(rng, priors, classes):
    knows = of_row(rng, priors.competence[0])
    return knows + (1 - knows) * of_row(rng, priors.guess)


def community(rng, priors, classes):
    right = of_row(rng, priors.profile[0])
    cohesion = rng.lognormal(np.log(priors.cohesion), 0.7, DRAWS)
    return rng.beta(cohesion * right, cohesion * (1 - right))


def lure(rng, priors, classes):
    falls = (1 - of_row(rng, priors.lure[0])) * of_row(rng, priors.susceptibility[0])
    return (1 - falls) * rows(rng, priors, classes)


def varied(rng, scale, *shape):
    return scale * rng.normal(size=(DRAWS, *shape)) * rng.normal(size=(DRAWS, *shape))


def carpenter(rng, priors, classes):
    ability = rng.normal(priors.ability_mean[0], priors.ability_sd[0], DRAWS)
    return expit(ability - varied(rng, priors.spread))


def glad(rng, priors, classes):
    ability = rng.normal(priors.ability_mean[0], priors.ability_sd[0], DRAWS) + np.log(classes - 1)
    return expit(ability * np.exp(-varied(rng, priors.spread)) - np.log(classes - 1))


def hierarchical(rng, priors, classes, of_item=0):
    typical = rng.normal(priors.typical_mean, priors.typical_sd, (DRAWS, classes - 1))
    return expit(-logsumexp(typical + varied(rng, priors.spread, classes - 1) + of_item, axis=1))


def random_effects(rng, priors, classes):
    of_item = priors.spread * rng.normal(size=(DRAWS, 1)) * rng.normal(size=(DRAWS, classes - 1))
    return hierarchical(rng, priors, classes, of_item)


def ordinal(rng, priors, classes):
    """Over all the classes, since the thresholds stray furthest at the ends."""
    gaps = rng.lognormal(0, priors.stretch, (DRAWS, classes - 2))
    marks = np.pad(gaps, ((0, 0), (1, 0))).cumsum(axis=1)
    cuts = (marks - marks.mean(axis=1, keepdims=True) + rng.normal(0, priors.shift, (DRAWS, 1))) + (
        classes - 1
    ) / 2
    noise = rng.lognormal(np.log(priors.noise[0]), priors.noise_sd[0], (DRAWS, 1))
    below, above = (expit((cuts - np.arange(k, k + classes - 1)) / noise) for k in (0, 1))
    return (below.sum(axis=1) + 1 - above.sum(axis=1)) / classes


ACCURACY = {
    **dict.fromkeys(["pooled", "dawid_skene", "subtypes", "feature_dawid_skene"], rows),
    **dict.fromkeys(["one_coin", "class_conditional"], coin),
    **dict.fromkeys(["community", "nonparametric_community"], community),
    **dict.fromkeys(["hierarchical", "item_difficulty"], hierarchical),
    **{draw.__name__: draw for draw in (mace, lure, carpenter, glad, random_effects, ordinal)},
}


@pytest.mark.parametrize("classes", [2, 10, 100, 1000])
@pytest.mark.parametrize("name", ACCURACY)
def test_a_coder_is_expected_to_beat_chance_but_a_few_labels_say_more(name, classes):
    priors = alma.models.REGISTRY[name].priors_for(with_classes(classes))
    accuracy = ACCURACY[name](np.random.default_rng(0), priors, classes)
    mean = accuracy.mean()
    worth = mean * (1 - mean) / accuracy.var() - 1  # in labels, as for a Beta
    assert max(0.45, 0.15 + 1 / classes) < mean < 0.85
    assert worth < 15


@pytest.mark.parametrize(("classes", "expected"), [(2, 0.8), (10, 2 / 3), (1000, 2 / 3)])
@pytest.mark.parametrize("name", ["crowd_layer", "conal", "autoencoder"])
def test_a_layer_is_drawn_towards_the_same_accuracy(name, classes, expected):
    """These models are trained to a point, so what counts is the prior's mode."""
    odds = np.exp(alma.models.REGISTRY[name].priors_for(with_classes(classes)).layer.gain)
    np.testing.assert_allclose(odds / (odds + classes - 1), expected)


@pytest.mark.parametrize(
    ("classes", "stated", "right", "wrong"),
    [
        (2, {}, 4, 1),
        (3, {}, 4, 1),
        (5, {}, 4, 0.5),
        (101, {}, 4, 0.02),
        (101, {"accuracy": 0.5}, 3, 0.03),
        (101, {"strength": 30}, 20, 0.1),
    ],
)
def test_the_rows_of_a_confusion_matrix(classes, stated, right, wrong):
    priors = alma.models.dawid_skene(**stated).priors_for(with_classes(classes))
    np.testing.assert_allclose(priors.confusion[0], np.where(np.eye(classes), right, wrong))


def test_the_next_labels_count_on_coders_in_classes_not_yet_seen():
    confusion = _counted_confusion(with_classes(100), np.eye(100)[:2])
    np.testing.assert_allclose(confusion[:, 99, 99], 2 / 3)


def test_with_many_classes_coders_are_reported_near_their_record():
    rng, classes, items, coders = np.random.default_rng(0), 100, 1000, 5
    truth = rng.integers(classes, size=(items, 1))
    right = rng.random((items, coders)) < np.linspace(0.55, 0.85, coders)
    labels = np.where(right, truth, (truth + rng.integers(1, classes, right.shape)) % classes)
    table = pd.DataFrame(labels).rename_axis("item").reset_index()
    data = alma.read(table.melt("item", var_name="coder", value_name="label"))
    fit = alma.fit(data, "dawid_skene", method="vb")
    np.testing.assert_allclose(fit.coders["accuracy"], right.mean(axis=0), atol=0.08)
