"""The models that learn from features, against their formulas written out with loops."""

from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, logsumexp, softmax

import alma_models as alma
from alma_models import models
from alma_models.inference.binding import BoundModel
from alma_models.inference.compiling import compiled
from alma_models.likelihoods.dropout import dropout, training
from alma_models.models.learning.networks import Scaling
from alma_models.readers.features import read_features
from alma_models.results.implied import implied
from tests.helpers import RAGGED, joint_by_loops, read

TABLE = pd.DataFrame(np.random.default_rng(0).normal(3, [1, 10], (6, 2)), list("abcdef"))
STANDARD = ((TABLE - TABLE.mean()) / TABLE.std(ddof=0)).to_numpy()
DATA = read(RAGGED, features=TABLE)


@compiled()
def _terms(problem, values):
    def both(problem, block, values):
        found = problem.likelihood(values, block)
        return found.log_prob(block.labels), found.class_probabilities(block.labels)

    return problem.each(both, values)


def evaluate(model, data=DATA, **arrangement):
    """Random values for the sites, and at them each item's term and class probabilities."""
    bound, rng = BoundModel.of(model, data), np.random.default_rng(1)
    values = {site.name: rng.normal(size=site.shape) for site in bound.structure.latent}
    values |= {k: softmax(values[k], axis=-1) for k in ("prevalence", "confusion") if k in values}
    placed = bound.place(precise=True, **arrangement)
    with placed.running():
        found = jax.device_get(_terms(placed.problem, values))
    return values, *map(placed.layout.to_items, found)


def linear(values):
    return softmax(np.log(values["prevalence"]) + STANDARD @ values["weights"], axis=1)


def summed(label_probabilities):
    total = np.zeros(len(DATA.items))
    for item, coder, label in zip(*DATA.codes[:3], strict=True):
        total[item] += np.log(label_probabilities(item, coder)[label])
    return total


def test_feature_dawid_skene_with_a_hidden_layer_in_minibatches():
    values, terms, classes = evaluate(models.feature_dawid_skene(hidden=4), batch_size=2)
    bias = values["hidden_bias"]
    units = (STANDARD @ values["hidden_weights"] + bias).clip(0) - bias.clip(0)
    prior = softmax(np.log(values["prevalence"]) + units @ values["output_weights"], axis=1)
    joint = prior * joint_by_loops(DATA, np.ones((1, 3)), values["confusion"][None])[0]
    np.testing.assert_allclose(terms, np.log(joint.sum(axis=1)), atol=1e-5)
    np.testing.assert_allclose(classes, joint / joint.sum(axis=1, keepdims=True), atol=1e-5)


def test_with_constant_features_the_density_is_that_of_dawid_skene():
    data = read(RAGGED, features=0 * TABLE + 7.3, known={"b": "z"})
    values, terms, _ = evaluate(models.feature_dawid_skene(hidden=4), data, batch_size=2)
    joint = joint_by_loops(data, values["prevalence"][None], values["confusion"][None])[0]
    np.testing.assert_allclose(terms, np.log(joint.sum(axis=1)), atol=1e-9)


@pytest.mark.parametrize("mapping", ["matrix", "weights", "biases", "weights_and_biases"])
def test_crowd_layer(mapping):
    v, terms, _ = evaluate(models.crowd_layer(hidden=0, mapping=mapping))
    h = linear(v)
    logits = {
        "matrix": lambda i, j: h[i] @ v["matrix"][j],
        "weights": lambda i, j: v["weight"][j] * h[i],
        "biases": lambda i, j: np.log(4) * v["sharpness"] * h[i] + v["bias"][j],
        "weights_and_biases": lambda i, j: v["weight"][j] * h[i] + v["bias"][j],
    }[mapping]
    np.testing.assert_allclose(terms, summed(lambda i, j: softmax(logits(i, j))), atol=1e-5)


def test_conal_and_its_profiles_over_several_blocks():
    model = models.conal(hidden=0, embedding=3)
    v, terms, _ = evaluate(model, batch_size=2)
    coders, items = (
        rows / np.sqrt((rows**2).sum(axis=1, keepdims=True) + 0.01)
        for rows in (v["coder_embedding"], STANDARD @ v["projection"])
    )
    h, gate = linear(v), expit(items @ coders.T)

    def mixture(i, j):
        own, common = softmax(h[i] @ v["own"][j]), softmax(h[i] @ v["common"])
        return gate[i, j] * own + (1 - gate[i, j]) * common

    np.testing.assert_allclose(terms, summed(mixture), atol=1e-5)
    placed = BoundModel.of(model, DATA).place(batch_size=2)
    prevalence, confusion = implied(placed, {name: value[None] for name, value in v.items()})
    item, coder = DATA.codes[:2]
    share = (np.bincount(coder, gate[item, coder]) / np.bincount(coder))[:, None, None]
    expected = share * softmax(v["own"], axis=-1) + (1 - share) * softmax(v["common"], axis=-1)
    np.testing.assert_allclose(prevalence[0, 0], h.mean(axis=0), atol=1e-5)
    np.testing.assert_allclose(confusion[0], expected, atol=1e-5)


def test_soft_label_on_vote_counts_and_on_targets():
    votes = pd.DataFrame(DATA.votes(), DATA.items, DATA.classes)
    counts = alma.read(votes, format="votes", features=TABLE)
    values, terms, classes = evaluate(models.soft_label(hidden=0), counts)
    np.testing.assert_allclose(terms, (DATA.votes() * np.log(linear(values))).sum(1), atol=1e-5)
    np.testing.assert_allclose(classes, linear(values), atol=1e-5)

    targets = pd.DataFrame(np.random.default_rng(2).dirichlet([1] * 3, 6), DATA.items, DATA.classes)
    model = models.soft_label(hidden=0, targets=targets.iloc[::-1, ::-1])
    values, terms, _ = evaluate(model, batch_size=2)
    np.testing.assert_allclose(terms, (targets * np.log(linear(values))).sum(axis=1), atol=1e-5)


def test_the_autoencoder_has_the_bound_that_its_dense_input_would_give():
    values, terms, classes = evaluate(models.autoencoder, merge_below=0)
    dense = np.zeros((6, 3, 3))
    np.add.at(dense, tuple(DATA.codes[:3]), 1)
    log_prior = np.log(values["prevalence"])
    code = softmax(log_prior + np.einsum("ijl,jcl->ic", dense, values["encoder"]), axis=1)
    decoded = np.einsum("ijl,jcl->ic", dense, np.log(softmax(values["decoder"], axis=-1)))
    elbo = (code * decoded).sum(axis=1) - (code * (np.log(code) - log_prior)).sum(axis=1)
    np.testing.assert_allclose(terms, elbo, atol=1e-9)
    np.testing.assert_allclose(classes, code, atol=1e-9)
    assert (terms < logsumexp(log_prior + decoded, axis=1)).all()


def test_sparse_features_give_what_dense_ones_do():
    values = np.random.default_rng(3).poisson(0.6, (6, 8)).astype(float)
    values[:, 2], values[:, 5], values[4] = 0, 1, [0, 0, 0, 0, 0, 1, 0, 0]
    model = models.conal(hidden=0, embedding=3)
    dense, thin = (
        evaluate(model, replace(DATA, features=read_features(form)[1]))[1]
        for form in (values, sparse.csr_array(values))
    )
    np.testing.assert_allclose(thin, dense, atol=1e-6)


def test_counts_share_a_scale_unless_a_feature_is_in_other_units():
    counts = np.random.default_rng(0).poisson([0.05, 0.2, 0.5, 2], (500, 4))
    mixed = counts * [1, 1, 1, 1000]
    for values, way, together in (
        (counts, "auto", True),
        (counts, "each", False),
        (counts + 1, "auto", False),
        (mixed, "auto", False),
        (mixed, "together", True),
    ):
        scaling = Scaling.of(read_features(values)[1], way)
        variance = values.var(axis=0).mean() if together else values.var(axis=0)
        np.testing.assert_allclose(scaling.factor, variance**-0.5 * np.ones(4))
        np.testing.assert_allclose(scaling.centre, values.mean(axis=0))


def test_dropout_acts_only_in_training_and_keeps_the_mean():
    @jax.jit
    def thinned(values):
        with training(jax.random.key(0)):
            return dropout(values, 0.25), dropout(values, 0.25)

    ones = np.ones(20_000)
    first, second = map(np.asarray, thinned(ones))
    assert dropout(ones, 0.25) is ones
    assert (first == 0).mean() == pytest.approx(0.25, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.02)
    assert (first != second).any()
