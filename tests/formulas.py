"""Each model's density as its paper writes it, with loops and SciPy and none of the package's code.

A model here is a function of the sites that returns their log prior, and the likelihood of an
item's `(coder, label)` pairs under one class. The priors are the defaults.
"""

import numpy as np
from scipy import stats
from scipy.integrate import quad
from scipy.special import expit, logsumexp, softmax

K = 3
PAIRINGS = [[1, 2], [1, 0], [2, 0]]  # which of an item's effects each class uses
ROWS = 1 + 3 * np.eye(K)
ABILITY = stats.norm(np.log(3), (3 * 0.75 * 0.25) ** -0.5)
TYPICAL = stats.norm(-np.log(3 * (K - 1)), (5 * 0.75 * 0.25) ** -0.5)


def dirichlet(values, concentration):
    pairs = (a.reshape(-1, values.shape[-1]) for a in np.broadcast_arrays(values, concentration))
    return sum(stats.dirichlet.logpdf(v / v.sum(), c) for v, c in zip(*pairs, strict=True))


def independently(chance):
    """From the probability `chance(item, coder, true_class, label)` of one label."""
    return lambda item, pairs, c: np.prod([chance(item, j, c, label) for j, label in pairs])


def evenly(right, c, label):
    return right if label == c else (1 - right) / (K - 1)


def row(errors, c):
    return softmax(np.insert(errors, c, 0))


def over_difficulty(right, spread):
    def likelihood(item, pairs, c):
        def given(z):
            chances = [evenly(right(j, c, spread * z), c, label) for j, label in pairs]
            return stats.norm.pdf(z) * np.prod(chances)

        return quad(given, -8, 8)[0]

    return likelihood


def one_coin(accuracy):
    chance = independently(lambda i, j, c, label: evenly(accuracy[j, 0], c, label))
    return stats.beta(4, K - 1).logpdf(accuracy[:, 0]).sum(), chance


def class_conditional(accuracy):
    chance = independently(lambda i, j, c, label: evenly(accuracy[j, c, 0], c, label))
    return stats.beta(4, K - 1).logpdf(accuracy[..., 0]).sum(), chance


def carpenter(ability, spread):
    prior = ABILITY.logpdf(ability).sum() + stats.halfnorm.logpdf(spread)
    return prior, over_difficulty(lambda j, c, hard: expit(ability[j, c] - hard), spread)


def glad(ability, spread):
    def right(j, c, hard):
        return 1 / (1 + (K - 1) * np.exp(min(-ability[j] / np.exp(hard), 700)))

    prior = ABILITY.logpdf(ability - np.log(K - 1)).sum() + stats.halfnorm.logpdf(spread)
    return prior, over_difficulty(right, spread)


def _crowd(typical, spread):
    return TYPICAL.logpdf(typical).sum() + stats.halfnorm.logpdf(spread).sum()


def hierarchical(typical, spread, errors):
    prior = _crowd(typical, spread) + stats.norm.logpdf(errors, typical, spread).sum()
    return prior, independently(lambda i, j, c, label: row(errors[j, c], c)[label])


def item_difficulty(typical, spread, effect):
    def chance(i, j, c, label):
        return row(typical[c] + spread[c] * effect[i, PAIRINGS[c]], c)[label]

    return _crowd(typical, spread) + stats.norm.logpdf(effect).sum(), independently(chance)


def random_effects(typical, spread, errors, item_spread, effect):
    def chance(i, j, c, label):
        return row(errors[j, c] + item_spread[c] * effect[i, PAIRINGS[c]], c)[label]

    prior = hierarchical(typical, spread, errors)[0] + stats.halfnorm.logpdf(item_spread).sum()
    return prior + stats.norm.logpdf(effect).sum(), independently(chance)


def _given_shares(share, profile, cohesion, confusion):
    prior = dirichlet(profile, ROWS) + stats.lognorm(0.7, scale=20).logpdf(cohesion)
    for matrix in confusion:
        prior += logsumexp([dirichlet(matrix, cohesion * own) for own in profile], b=share)
    return prior, independently(lambda i, j, c, label: confusion[j, c, label])


def community(share, **others):
    prior, likelihood = _given_shares(share, **others)
    return prior + dirichlet(share, np.ones(len(share))), likelihood


def nonparametric_community(share, **others):
    prior, likelihood = _given_shares(share, **others)
    return prior + dirichlet(share, np.full(8, 1 / 8)), likelihood


def subtypes(mix, confusion):
    def likelihood(item, pairs, c):
        return mix[c] @ np.prod([confusion[j, c, :, label] for j, label in pairs], axis=0)

    return dirichlet(mix, np.ones(2)) + dirichlet(confusion, ROWS[:, None]), likelihood


def ordinal(noise, shift, gaps):
    def chance(i, j, c, label):
        cuts = 1 + shift[j] + gaps[j, 0] * np.array([-np.inf, -0.5, 0.5, np.inf])
        return np.diff(stats.logistic(c, noise[j]).cdf(cuts))[label]

    usual = 0.5 / stats.logistic.ppf(0.85)  # at which .7 of the noise stays within half a step
    prior = stats.lognorm(3**-0.5, scale=usual).logpdf(noise).sum()
    prior += stats.norm(0, 0.4).logpdf(shift).sum() + stats.lognorm(0.4).logpdf(gaps).sum()
    return prior, independently(chance)


def log_density(name, data, sites):
    others = {site: value for site, value in sites.items() if site != "prevalence"}
    total, likelihood = globals()[name](**others)
    for item in range(len(data.items)):
        own = data.codes.item == item
        pairs = list(zip(data.codes.coder[own], data.codes.label[own], strict=True))
        total += np.log(sum(sites["prevalence"][c] * likelihood(item, pairs, c) for c in range(K)))
    return total + dirichlet(sites["prevalence"], np.ones(K))
