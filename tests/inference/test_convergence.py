"""R-hat and the effective sample size, and what a fit says when they fall short."""

import arviz_stats.base
import numpy as np
import pytest

import alma_models as alma
from alma_models.inference.convergence import mixing


@pytest.mark.arviz
@pytest.mark.parametrize("length", [501, 1000])
def test_rhat_and_ess_are_arvizs(length):
    rng = np.random.default_rng(0)
    series = rng.normal(size=(4, length, 7))
    for step in range(1, length):
        series[:, step] += [-0.5, 0, 0.5, 0.95, 0, 0, 0.5] * series[:, step - 1]
    series[0, :, 4] += 0.3  # one chain apart
    series[0, :, 5] *= 2  # one chain wider, which only folding shows
    series[..., 6] = series[..., 6].round()  # many ties
    found, reference = mixing({"site": series})["site"], arviz_stats.base.array_stats
    axes = {"chain_axis": 0, "draw_axis": 1}
    np.testing.assert_allclose(found.rhat, reference.rhat(series, **axes), atol=1e-4)
    np.testing.assert_allclose(found.ess, reference.ess(series, **axes), rtol=0.01)


def test_a_short_run_says_so(crowd):
    with pytest.warns(alma.UnreliableFitWarning, match="Do not rely"):
        fit = alma.fit(crowd, draws=30)
    assert "worth only" in alma.diagnose(fit).verdict
    assert "Do not rely" in repr(fit)
    assert "Do not rely" in fit._repr_html_()
    assert "failed its checks" in alma.loo(fit).problems[0]
