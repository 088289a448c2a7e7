"""Chains are extended and restarted, and rival orders of the classes are tried."""

import numpy as np
import pandas as pd
import pytest

import alma_models as alma
from alma_models.inference import label_switching, methods, retries, runner
from alma_models.inference.binding import PlacedModel
from alma_models.inference.budget import Budget, OverBudget
from alma_models.inference.chains import Chains
from alma_models.inference.label_switching import flipped_chains
from alma_models.inference.posterior import Posterior
from alma_models.inference.types import Outcome, Settings


@pytest.mark.slow
def test_slow_chains_run_on_unless_draws_are_fixed():
    priors = {"accuracy": 0.7, "strength": 100, "prevalence": 50}
    data = alma.simulate(items=1500, coders=3, priors=priors)
    assert not alma.diagnose(alma.fit(data, draws=1000)).reliable
    diagnosis = alma.diagnose(alma.fit(data))
    assert diagnosis.reliable
    assert diagnosis.checks["thin"] > 2


@pytest.mark.filterwarnings("ignore::alma_models.UnreliableFitWarning")
@pytest.mark.parametrize(("ess", "thin"), [(150, 8), (10, 2)])
def test_chains_run_on_only_while_their_budget_could_be_enough(ess, thin, crowd, monkeypatch):
    monkeypatch.setattr(retries, "check_mixing", lambda _: ({"min_ess": ess}, ["It is slow."]))
    first_run = 4 * 2100 * 2 * 30_000  # chains, sweeps, and the work of each
    monkeypatch.setattr(runner, "ALLOWED", 5 * first_run)
    assert alma.fit(crowd, "dawid_skene").run.checks["thin"] == thin


def test_an_extension_that_costs_more_than_foreseen_is_not_thrown_away(crowd, monkeypatch):
    verdicts = iter([({"min_ess": 300}, ["It is slow."]), ({"min_ess": 600}, [])])
    monkeypatch.setattr(retries, "check_mixing", lambda _: next(verdicts))
    monkeypatch.setattr(retries, "step_work", lambda *_: 0)
    monkeypatch.setattr(runner, "ALLOWED", 4 * 2100 * 2 * 30_000)  # enough for the first run
    fit = alma.fit(crowd, "dawid_skene")
    assert (fit.method, fit.run.checks["thin"]) == ("gibbs", 4)


def test_a_run_that_diverged_does_not_shorten_the_next(monkeypatch):
    budget, allowed = Budget(each=10), []

    def run(placed, target, settings, thin, last):
        budget.charge(chain=0, work=4, ahead=0)
        allowed.append((budget.allows(6), budget.allows(7)))
        return Outcome(Posterior({}, stats={"diverging": np.array([target < 0.95])}), None, {}, [])

    monkeypatch.setattr(retries, "sample_until_mixed", run)
    retries.raise_target_accept(None, float, retries.TARGETS, Settings(budget=budget), None)
    assert allowed == [(True, False)] * 2
    with pytest.raises(OverBudget):  # but another run would not be begun
        budget.charge(chain=0, work=1, ahead=3)


@pytest.mark.slow
def test_a_grid_that_is_too_coarse_costs_a_sampler_only_its_warm_up(monkeypatch):
    given = {"prevalence": [0.5, 0.5], "ability": 2.0, "spread": 4.0}
    data = alma.simulate(alma.models.carpenter(nodes=201), items=2000, coders=8, parameters=given)
    sample, runs = Chains.sample, set()

    def watched(chains, draws, thin):
        runs.add((chains.placed.bound.structure.states, draws))
        return sample(chains, draws, thin)

    monkeypatch.setattr(Chains, "sample", watched)
    fit = alma.fit(data, alma.models.carpenter(spread=10, accuracy=0.88, strength=300))
    nodes = fit.run.checks["nodes"]
    assert min(runs)[0] < nodes
    assert [run for run in runs if run[1] > 2] == [(nodes, 1000)]
    assert float(fit.idata.posterior["spread"].mean()) == pytest.approx(4, rel=0.15)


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
    fit = alma.fit(sabotage(lambda chain, attempt: chain == 2 and attempt == 0), "dawid_skene")
    assert fit.run.checks["restarts"] == 1
    assert alma.diagnose(fit).reliable
    assert alma.score(fit).accuracy > 0.95


def test_a_chain_that_stays_flipped_is_refused(sabotage):
    with pytest.raises(alma.AlmaError, match=r"1 of 4 chains .* changed places"):
        alma.fit(sabotage(lambda chain, attempt: chain == 2), "dawid_skene")


def test_chains_that_all_flip_are_reported(sabotage):
    with pytest.warns(alma.UnreliableFitWarning, match="against the vote"):
        alma.fit(sabotage(lambda chain, attempt: True), "dawid_skene")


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


def test_a_prior_that_is_one_number_for_all_outcomes_is_not_one_sided(crowd):
    model = alma.models.subtypes(concentration=2)
    fit = alma.fit(crowd, model, method="gibbs", chains=2, draws=20)
    assert not any("beside its largest" in problem for problem in fit.run.problems)
