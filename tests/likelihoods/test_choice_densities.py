"""The densities behind the models of preference, against sums and formulas written out here."""

import itertools

import jax
import numpy as np
import pytest
from scipy.sparse import diags_array
from scipy.special import expit, softmax
from scipy.stats import multivariate_normal, norm

import alma_models as alma
from alma_models.inference.layout import Kept
from alma_models.kinds.preferences.layout import lay_out
from alma_models.likelihoods.choices import (
    BestThenWorst,
    ChoiceDesign,
    Clustered,
    Habits,
    Logistic,
    Probit,
)
from alma_models.models.preferences.whitening import Geometry, _Whitened
from tests.kinds.preferences.test_choices import table

UTILITY = np.array([0.3, -1.2, 2.0, 0.1])
HABITS = Habits(np.array([1.4, -0.3]), np.array([0.5, -0.2]), np.array([0.2, 0.9]))


def design(shown, coder, copies=None):
    copies = np.ones(len(coder)) if copies is None else np.array(copies, float)
    return ChoiceDesign(np.array(shown).T, np.array(coder), copies, copies, 2)


def outcomes(cdf, utility, first, second, coder):
    reliability, bias, margin = (habit[coder] for habit in HABITS)
    lead = reliability * (utility[first] - utility[second]) + bias
    return np.array(
        [cdf(lead - margin), cdf(-lead - margin), cdf(margin - lead) - cdf(-margin - lead)]
    )


@jax.jit
def evaluated(likelihood, labels):
    return likelihood.log_prob(labels), likelihood.log_prob_left_out(labels)


@pytest.mark.parametrize(("link", "cdf"), [(Logistic, expit), (Probit, norm.cdf)])
def test_outcomes_of_a_comparison(link, cdf):
    rows = np.array([(*p, c) for p in ((0, 1), (1, 2), (3, 0)) for c in range(2)]).repeat(3, axis=0)
    labels = np.arange(len(rows)) % 3
    expected = [
        outcomes(cdf, UTILITY, *row)[label] for row, label in zip(rows, labels, strict=True)
    ]
    likelihood = link(design(rows[:, :2], rows[:, 2]), UTILITY, HABITS)
    np.testing.assert_allclose(evaluated(likelihood, labels)[0], np.log(expected), atol=2e-5)
    drawn = jax.jit(lambda each: each.sample(jax.random.key(0), (20_000,)))(likelihood)
    np.testing.assert_allclose((np.asarray(drawn) == labels).mean(axis=0), expected, atol=0.012)


def test_the_far_tail_of_the_probit():
    points = np.array([-60, -20, -9.5, -8.5, 0, 12, 60.0])
    value, slope = jax.jit(jax.vmap(jax.value_and_grad(Probit.log_cdf)))(points)
    np.testing.assert_allclose(value, norm.logcdf(points), rtol=2e-4, atol=1e-6)
    expected = np.exp(norm.logpdf(points) - norm.logcdf(points))
    np.testing.assert_allclose(slope, expected, rtol=1e-3, atol=1e-6)


def test_communities_are_summed_out():
    utility, share = np.stack([UTILITY, UTILITY[::-1]]), np.array([0.7, 0.3])
    rows, labels = np.array([(0, 1, 0), (1, 2, 0), (3, 2, 0), (0, 2, 1)]), np.array([0, 2, 1, 1])
    terms = np.array(
        [[outcomes(norm.cdf, u, *r)[y] for r, y in zip(rows, labels, strict=True)] for u in utility]
    )

    def total(copies):
        ways = itertools.product(range(2), repeat=2)
        return np.log(
            sum(
                share[list(w)].prod() * (terms[np.take(w, rows[:, 2]), range(4)] ** copies).prod()
                for w in ways
            )
        )

    copies, one = np.array([2, 1, 0, 1]), np.eye(4, dtype=int)
    likelihood = Clustered(design(rows[:, :2], rows[:, 2], copies), utility, HABITS, share)
    whole, left_out = evaluated(likelihood, labels)
    assert float(whole.sum()) == pytest.approx(total(copies), abs=1e-4)
    rest = [(copies - row).clip(0) for row in one]
    expected = [total(others + row) - total(others) for others, row in zip(rest, one, strict=True)]
    np.testing.assert_allclose(left_out, expected, atol=1e-4)


def test_best_then_worst():
    three = UTILITY[[2, 0, 1]]
    joint = np.zeros((3, 3))
    for best, worst in itertools.permutations(range(3), 2):
        rest = np.exp(-three)
        joint[best, worst] = softmax(three)[best] * rest[worst] / (rest.sum() - rest[best])
    labels = np.array([*itertools.permutations(range(3), 2), (1, -1), (-1, 1)])
    expected = [*joint[tuple(labels[:6].T)], joint[1].sum(), joint[:, 1].sum()]
    likelihood = BestThenWorst(design([(2, 0, 1, -1)] * 8, [0] * 8), UTILITY, Habits())
    np.testing.assert_allclose(evaluated(likelihood, labels)[0], np.log(expected), atol=2e-5)
    drawn = jax.jit(lambda each: each.sample(jax.random.key(0), (4000,)))(likelihood)
    shares = np.bincount(np.asarray(drawn).reshape(-1, 2) @ [3, 1], minlength=9) / (8 * 4000)
    np.testing.assert_allclose(shares, joint.ravel(), atol=0.01)


def test_whitening_keeps_the_prior_and_undoes_a_chain():
    size, rng = 200, np.random.default_rng(0)
    weights = diags_array(
        [np.full(size - abs(k), 5.0) for k in (-2, -1, 1, 2)], offsets=(-2, -1, 1, 2)
    )
    loc, scale, point = rng.normal(size=size), rng.uniform(2, 3, size), rng.normal(size=size) / 9

    @jax.jit
    def whitened(geometry):
        prior = _Whitened(geometry, scale, loc)
        draws = jax.vmap(prior.restore)(prior.sample(jax.random.key(0), (200,)))
        return (
            prior.log_prob(point),
            prior.restore(point),
            jax.jacobian(prior.restore)(point),
            draws,
        )

    density, value, jacobian, draws = jax.device_get(whitened(Geometry.of_graph(weights.tocsr())))
    expected = multivariate_normal(loc, scale**2).logpdf(value) + np.linalg.slogdet(jacobian)[1]
    assert density == pytest.approx(expected, abs=0.01)
    assert ((draws - loc) / scale).std() == pytest.approx(1, abs=0.02)

    precision = np.diag(weights.sum(axis=1) + scale**-2) - weights.toarray()
    exact = np.linalg.inv(precision).diagonal()
    mean_field = jacobian**2 @ (1 / (jacobian.T @ precision @ jacobian).diagonal())
    assert np.sqrt(mean_field / exact).min() > 0.9
    assert np.sqrt(1 / precision.diagonal() / exact).max() < 0.5  # as it would be without


@pytest.mark.parametrize(
    "options", [{}, {"batch_size": 2, "shards": 2}, {"kept": Kept(np.array([1, 0, 1, 1, 0, 1]))}]
)
def test_the_layout_loses_nothing(options):
    data = alma.read(table("u,A,B,A u,A,B,A u,A,B,B v,B,C,tie v,C,A,A u,C,B,B"))
    layout = lay_out(data, exchangeable=True, **options)
    found, labels = layout.blocks
    np.testing.assert_array_equal(layout.to_items(labels), data.codes.label)
    np.testing.assert_array_equal(layout.to_items(found.shown.swapaxes(2, 3)), data.codes.shown)
    expected = options["kept"].items if "kept" in options else [2, 2, 1, 1, 1, 1]
    np.testing.assert_array_equal(layout.to_items(found.weight), expected)
    assert found.weight.sum() == (4 if "kept" in options else 6)
