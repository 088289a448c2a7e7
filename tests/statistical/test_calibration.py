"""Simulation-based calibration: true values must rank uniformly among a sampler's draws."""

import numpy as np
import pytest
from scipy.stats import chisquare

import alma_models as alma
from tests.helpers import draws, joint_by_loops

SIMULATIONS = 300
# Chains stay in the mode near the vote, so the prior must leave no mass in its mirror image.
PRIORS = {"accuracy": 0.8, "strength": 12, "prevalence": 2}


def quantities(data, sites):
    """Every parameter, and the log likelihood, which is sensitive to their joint distribution."""
    if "confusion" in sites:
        confusion = sites["confusion"]
    else:
        knows = sites["competence"][..., 0, None, None]
        confusion = knows * np.eye(3) + (1 - knows) * sites["guess"][:, :, None]
    log_likelihood = np.log(joint_by_loops(data, sites["prevalence"], confusion).sum(-1)).sum(-1)
    return np.column_stack([log_likelihood, *(v.reshape(len(v), -1) for v in sites.values())])


@pytest.mark.slow
@pytest.mark.parametrize("method", ["gibbs", "nuts"])
@pytest.mark.parametrize("name", ["dawid_skene", "mace"])
def test_ranks_are_uniform(name, method):
    ranks = []
    for seed in range(SIMULATIONS):
        data = alma.simulate(
            name, items=40, coders=4, labels_per_item=3, classes=3, priors=PRIORS, seed=seed
        )
        fit = alma.fit(
            data, name, method=method, priors=PRIORS, chains=1, draws=99, thin=10, seed=seed
        )
        true = quantities(data, {site: value[None] for site, value in data.parameters.items()})
        drawn = quantities(data, {site: draws(fit, site) for site in data.parameters})
        ranks.append((drawn < true).sum(axis=0))
    p_values = [
        chisquare(np.bincount(column // 10, minlength=10)).pvalue for column in np.transpose(ranks)
    ]
    covered = np.mean((np.array(ranks) >= 5) & (np.array(ranks) < 95))
    print(f"least p of {len(p_values)}: {min(p_values):.4f}; coverage {covered:.3f}")
    assert min(p_values) > 0.01 / len(p_values)
    assert covered == pytest.approx(0.9, abs=0.02)
