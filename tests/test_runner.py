import subprocess
import sys

import arviz_stats.base
import jax
import numpy as np
import pandas as pd
import pytest

import alma_models as alma
from alma_models.inference import chains, compiling, label_switching, methods
from alma_models.inference.binding import PlacedModel
from alma_models.inference.convergence import mixing
from alma_models.inference.label_switching import flipped_chains
from tests.helpers import draws


def has_gpu():
    return any(device.platform == "gpu" for device in jax.devices())


def test_seeds_fix_the_result_and_gold_does_not_touch_it(crowd, crowd_fit):
    without_gold = alma.read(crowd.to_frame().drop(columns="gold"))
    again, other = (alma.fit(without_gold, method="gibbs", seed=seed) for seed in (0, 1))
    np.testing.assert_array_equal(draws(again, "confusion"), draws(crowd_fit, "confusion"))
    assert not np.array_equal(draws(other, "confusion"), draws(crowd_fit, "confusion"))
    assert len(np.unique(again._posterior.values["prevalence"][:, 0, 0])) == 4


def test_new_labels_and_priors_compile_nothing(crowd, crowd_fit):
    def samplers():
        return [key for key in compiling._programs if key[0].__name__ == "_advance"]

    before = samplers()
    again = alma.simulate(crowd_fit)
    alma.fit(again, "dawid_skene", priors={"accuracy": 0.7}, draws=50, warmup=10, seed=3)
    assert before
    assert samplers() == before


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


@pytest.mark.slow
def test_slow_chains_run_on_unless_draws_are_fixed():
    priors = {"accuracy": 0.7, "strength": 100, "prevalence": 50}
    data = alma.simulate(items=1500, coders=3, priors=priors)
    assert not alma.diagnose(alma.fit(data, draws=1000)).reliable
    diagnosis = alma.diagnose(alma.fit(data))
    assert diagnosis.reliable
    assert diagnosis.checks["thin"] > 2


@pytest.fixture
def sabotage(monkeypatch):
    """Start chosen calls' chains with their classes rotated."""

    def rotate(chosen):
        pinned, calls = PlacedModel.pinned, []

        def rotated(placed, rng=None):
            problem = pinned(placed, rng)
            calls.append(rng.bit_generator.seed_seq.entropy)
            known = problem.blocks.design.known
            return problem.given((known + 1) % 2) if chosen(*calls[-1][1:]) else problem

        monkeypatch.setattr(PlacedModel, "pinned", rotated)
        priors = {"accuracy": 0.9, "strength": 100, "prevalence": 50}
        return alma.simulate(items=200, coders=5, priors=priors)

    return rotate


def test_a_flipped_chain_is_restarted(sabotage):
    fit = alma.fit(sabotage(lambda chain, attempt: chain == 2 and attempt == 0))
    assert fit.run.checks["restarts"] == 1
    assert alma.diagnose(fit).reliable
    assert alma.score(fit).accuracy > 0.95


def test_a_chain_that_stays_flipped_is_refused(sabotage):
    with pytest.raises(alma.AlmaError, match=r"1 of 4 chains .* changed places"):
        alma.fit(sabotage(lambda chain, attempt: chain == 2))


def test_chains_that_all_flip_are_reported(sabotage):
    with pytest.warns(alma.UnreliableFitWarning, match="against the vote"):
        alma.fit(sabotage(lambda chain, attempt: True))


@pytest.mark.parametrize("method", ["gibbs", "vb"])
@pytest.mark.parametrize(
    "name", ["dawid_skene", pytest.param("class_conditional", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("evidence", ["known", "priors"])
def test_evidence_overrules_a_misleading_vote(name, method, evidence):
    right = np.array([0.1, 0.1, 0.1, 0.9])[:, None, None]
    given = {"prevalence": [0.5, 0.5], "confusion": np.where(np.eye(2), right, 1 - right)}
    data = alma.simulate(items=300, coders=4, parameters=given)
    if evidence == "known":
        fit = alma.fit(alma.read(data.to_frame(), known=data.gold[:20]), name, method=method)
    else:
        priors = {"accuracy": {0: 0.2, 1: 0.2, 2: 0.2}, "strength": 10}
        fit = alma.fit(data, name, method=method, priors=priors)
    assert alma.score(fit).accuracy > 0.9
    assert not fit.run.problems
    assert "against the vote" in fit.run.notes[0]


def test_chains_that_leave_a_rival_mode_leave_the_first_fit_standing(crowd, monkeypatch):
    searches = []

    def rotated(placed, outcome):
        searches.append(placed)
        monkeypatch.setattr(label_switching, "flipped_chains", lambda *_: [1])
        return np.array([1, 2, 0])

    first = alma.fit(crowd, method="gibbs", draws=300)
    monkeypatch.setattr(label_switching, "rival_order", rotated)
    again = alma.fit(crowd, method="gibbs", draws=300)
    assert len(searches) == 1
    pd.testing.assert_frame_equal(again.probabilities, first.probabilities)


def test_an_error_in_a_rival_mode_is_not_swallowed(crowd, monkeypatch):
    def run(placed, settings):
        if placed.start is not None:
            raise alma.AlmaError("The ELBO is not finite.")
        return methods.vb.run(placed, settings)

    monkeypatch.setitem(methods.METHODS, "vb", methods.vb.METHOD._replace(run=run))
    monkeypatch.setattr(label_switching, "rival_order", lambda *_: np.array([1, 2, 0]))
    with pytest.raises(alma.AlmaError, match="not finite"):
        alma.fit(crowd, method="vb")


def test_a_swap_of_two_rare_classes_is_seen():
    truth = np.eye(5)[np.repeat(range(4), [500, 300, 6, 6])]
    by_chain = np.stack([truth, truth[:, [0, 1, 3, 2, 4]], 0.9 * truth + 0.02])
    assert flipped_chains(by_chain, 0, np.ones(812)) == [1]


@pytest.mark.parametrize("method", ["gibbs", pytest.param("nuts", marks=pytest.mark.slow)])
def test_vectorised_chains_as_on_a_gpu(crowd, crowd_fit, monkeypatch, method):
    monkeypatch.setattr(chains, "grouped", lambda placed, numbers: [list(numbers)])
    fit = alma.fit(crowd, method=method)
    assert alma.diagnose(fit).reliable
    np.testing.assert_allclose(fit.probabilities, crowd_fit.probabilities, atol=0.04)


@pytest.mark.gpu
@pytest.mark.parametrize("method", [name for name in methods.METHODS if name != "adam"])
def test_cpu_and_gpu_agree(crowd, method):
    if not has_gpu():
        pytest.skip("JAX finds no GPU")
    cpu, gpu = (alma.fit(crowd, method=method, device=device) for device in ("cpu", "gpu"))
    assert gpu.run.device == "gpu"
    tolerance = 1e-3 if method in ("vb", "map") else 0.05
    np.testing.assert_allclose(gpu.probabilities, cpu.probabilities, atol=tolerance)


def test_a_missing_gpu_is_a_clear_error(crowd):
    if has_gpu():
        pytest.skip("there is a GPU")
    with pytest.raises(alma.AlmaError, match=r"no GPU.*`cuda` extra"):
        alma.fit(crowd, device="gpu")


def test_the_bar_counts_every_step(crowd, capsys):
    alma.fit(crowd, draws=20, warmup=10, progress=True)
    assert "/200" in capsys.readouterr().err
    alma.fit(crowd, draws=20)
    assert capsys.readouterr().err == ""


def test_auto_says_what_it_chose(crowd, monkeypatch):
    assert "auto chose gibbs, because exact" in repr(alma.fit(crowd))
    monkeypatch.setitem(methods.METHODS, "gibbs", methods.METHODS["gibbs"]._replace(affordable=100))
    assert "auto chose vb, because exact sampling by gibbs would be slow" in repr(alma.fit(crowd))


def test_a_fit_too_large_for_memory_is_refused(crowd):
    with pytest.raises(alma.AlmaError, match=r"need about [\d,.]+ GB .* method='vb' would need"):
        alma.fit(crowd, method="nuts", draws=10**10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "dawid-skene"}, "Did you mean 'dawid_skene'"),
        ({"method": "em"}, "Choose from: auto, nuts"),
        ({"method": "vb", "guide": "normal"}, "option of vb 'guide'"),
        ({"accuracy": 0.9}, "put it in priors="),
        ({"chains": 0}, "at least 1"),
        ({"seed": None}, "seed must be"),
        ({"priors": {"acuracy": 0.9}}, "Did you mean 'accuracy'"),
        ({"priors": {"accuracy": 90}}, "below 1, not 90"),
        ({"priors": {"accuracy": {"nobody": 0.9}}}, "names 'nobody'"),
        ({"priors": {"prevalence": [1, 1]}}, r"shape \(3,\)"),
        ({"model": "pooled", "priors": {"accuracy": {0: 0.9}}}, "cannot go by coder"),
        ({"priors": {"confusion": pd.DataFrame(np.ones((3, 3)))}}, "to_numpy"),
        ({"model": "hierarchical", "priors": {"accuracy": {0: 0.9}}}, "cannot go by coder"),
        ({"model": "hierarchical", "method": "map"}, "grows without bound"),
        ({"model": "item_difficulty", "method": "map"}, "each item's own 'effect'"),
        ({"model": "community", "method": "vb"}, "It can use: nuts, gibbs, svi"),
        ({"model": "community", "priors": {"groups": 1}}, "groups must be"),
        ({"model": "mace", "priors": {"accuracy": 0.2}}, "above 0.333"),
    ],
    ids=str,
)
def test_mistakes_name_their_remedy(crowd, options, message):
    with pytest.raises(alma.AlmaError, match=message):
        alma.fit(crowd, **options)


def test_priors_can_be_read_and_set(crowd):
    model = alma.models.dawid_skene
    np.testing.assert_allclose(model.priors_for(crowd).confusion[0], 1 + 3 * np.eye(3))
    own = model(accuracy=pd.Series({"2": 0.9}), strength=20, prevalence={"Y": 5})
    np.testing.assert_allclose(own.priors_for(crowd).confusion[2, 0], [18, 1, 1])
    np.testing.assert_allclose(own.priors_for(crowd).prevalence, [1, 5, 1])
    assert "strength=20" in repr(own)
    assert model.priors["strength"] is None
    mace = alma.models.mace(accuracy=0.8, strength=10).priors_for(crowd)
    np.testing.assert_allclose(mace.competence[0], [7, 3])


def test_importing_changes_nothing_and_fitting_fills_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ALMA_CACHE_DIR", str(tmp_path))
    script = """
import jax, alma_models as alma
before = dict(jax.config.values)
[getattr(alma, name) for name in alma.__all__]
assert jax.config.values == before and not jax.live_arrays()
jax.numpy.ones(2).sum()  # as in a notebook, JAX has already started
alma.fit(alma.simulate(items=9), method="vb")
assert jax.numpy.ones(1).dtype == "float32" and jax.config.values == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert any((tmp_path / "compiled").iterdir())
