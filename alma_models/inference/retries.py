"""The whole policy of trying again. Five loops nest, and they stand here from the outside in.

1. `refine_quadrature` fits again with more nodes, while an integral is too coarse.
2. `try_rival_orders` fits again with the classes in another order, while that finds a higher mode.
3. `raise_target_accept` samples again with smaller steps, while any draw diverges.
4. `sample_until_mixed` runs the chains for as long again, while they have not mixed.
5. `restart_flipped_chains` runs a chain anew, while its classes are not in the others' order.

The runner puts the first two around every method, and a sampler calls the third or the fourth.
Whatever the user has fixed (the nodes, `target_accept`, `draws` or `thin`) is left as it is.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from alma_models.errors import AlmaError, require_whole
from alma_models.inference import label_switching
from alma_models.inference.binding import BoundModel, PlacedModel
from alma_models.inference.budget import MINUTE, step_work
from alma_models.inference.chains import MCMC
from alma_models.inference.convergence import LEAST_ESS, check_mixing
from alma_models.inference.label_switching import MARGIN, log_posterior
from alma_models.inference.posterior import Posterior
from alma_models.inference.threads import progress_bar
from alma_models.inference.truncation import check_quadrature, refined
from alma_models.inference.types import Outcome, Sampler, Settings
from alma_models.text import counted

REFINEMENTS = 2  # of a quadrature
TARGETS = (0.8, 0.95, 0.99)  # of acceptance
MOST_THIN = 128
EXTRA_WORK = 3 * MINUTE // 2  # the most for one extension of a run that has no budget
LEAST_CONCENTRATION = 1e-3  # below it, samplers were seen to miss a mode that enumeration finds
HOPELESS_RHAT = 1.2  # after four times the usual run, it means different modes
UNDERESTIMATE = 2  # by how much the least of many small ESSs may be too low
RESTARTS = 3  # of one chain


class _KeepsFlipping(Exception):
    """Chains will not stay in the mode where they began. Of a rival mode, that is no fault."""


class _TooCoarse(Exception):
    """Its argument is the model with as many nodes as the draws so far need."""


def refine_quadrature(
    bound: BoundModel, settings: Settings, fit: Callable[..., tuple[PlacedModel, Outcome]]
) -> tuple[PlacedModel, Outcome]:
    """Fit, and again with more nodes for as long as those would change the likelihood.

    A sampler shows its first draws, so that only its warm-up is lost. Those are judged more
    strictly, since the whole run may need a little more than they do.
    """
    quadrature = bound.model.quadrature
    if quadrature is not None and bound.model.priors.get(quadrature) is None:
        most = (bound.structure.states - 1) * 2**REFINEMENTS
        settings = settings._replace(preview=partial(_require_enough_nodes, most, 0.5))
    while True:
        try:
            placed, outcome = fit(bound, settings)
            if settings.preview:
                _require_enough_nodes(most, 1.0, placed, outcome.posterior)
        except _TooCoarse as coarse:
            (bound,) = coarse.args
        else:
            return placed, outcome.judged(*check_quadrature(placed, outcome.posterior))


def _require_enough_nodes(
    most: int, leeway: float, placed: PlacedModel, posterior: Posterior
) -> None:
    finer = placed
    while finer.bound.structure.states < most and check_quadrature(finer, posterior, leeway)[1]:
        finer = replace(placed, bound=refined(finer.bound))
    if finer is not placed:
        raise _TooCoarse(finer.bound)


def try_rival_orders(
    placed: PlacedModel, fit: Callable[[PlacedModel], Outcome], comparable: bool
) -> Outcome:
    """Fit from the vote, then from any order of the classes that priors or answers may favour.

    Only the first fit is made unless their log densities are `comparable`.
    """
    try:
        best, contested = fit(placed), False
    except _KeepsFlipping as flipping:
        raise AlmaError(
            f"{flipping}, and {RESTARTS} restarts did not cure it: nothing tells the classes "
            "apart. Give a prior that expects coders to be right (accuracy and strength), add "
            "known answers, or choose a simpler model."
        ) from None
    if not placed.bound.has_classes:
        return best
    while comparable and (order := label_switching.rival_order(placed, best)) is not None:
        placed = replace(placed, start=best.probabilities[0][:, order])
        try:
            rival = fit(placed)
        except _KeepsFlipping:
            break
        new, old = (log_posterior(placed, each.posterior.mean()) for each in (rival, best))
        contested |= abs(new - old) > MARGIN
        if not new - old > MARGIN:
            break
        best = rival
    return label_switching.judge_against_vote(placed, best, contested)


def raise_target_accept(
    placed: PlacedModel,
    sampler: Callable[[float], Sampler],
    targets: Sequence[float],
    settings: Settings,
    thin: int | None,
) -> Outcome:
    """Sample with each target of acceptance in turn, until no draw diverges."""
    for target in targets:
        last = target == targets[-1]
        outcome = sample_until_mixed(placed, sampler(target), settings, thin, last)
        if not (divergences := int(outcome.posterior.stats["diverging"].sum())):
            break
        if settings.budget:
            settings.budget.write_off()
    diverged = (
        f"{counted(divergences, 'draw')} diverged at a target_accept of {target}, so part of the "
        "posterior may be missed. Tighten the priors, or reparameterise the model."
    )
    return outcome._replace(
        checks=outcome.checks | {"divergences": divergences, "target_accept": target},
        problems=[diverged] * bool(divergences) + outcome.problems,
    )


def sample_until_mixed(
    placed: PlacedModel,
    sampler: Sampler,
    settings: Settings,
    thin: int | None,
    despite_divergences: bool = True,
) -> Outcome:
    """Run the chains, and double their length until they mix or that is not worth its cost."""
    if thin is not None:
        require_whole("thin", thin, 1)
    may_extend = thin is None and settings.draws is None
    with progress_bar(settings.progress, sampler.name, 0) as bar:
        mcmc = MCMC(placed, sampler, settings, thin or sampler.thin, bar)
        while True:
            probabilities = restart_flipped_chains(mcmc)
            mcmc.values = label_switching.aligned(placed.bound, mcmc.values)
            checks, problems = check_mixing(mcmc.values)
            if not despite_divergences and mcmc.stats["diverging"].any():
                break
            if not (problems and may_extend and _worth_extending(mcmc, checks)):
                break
            mcmc.extend()
    checks |= {"warmup": sampler.warmup, "thin": mcmc.thin, "restarts": int(mcmc.restarts.sum())}
    problems += _check_priors(placed.bound)
    if mcmc.chains == 1:
        problems.append("One chain cannot show that it missed a mode. Run at least two.")
    return Outcome(Posterior(mcmc.values, stats=mcmc.stats), probabilities, checks, problems)


def _check_priors(bound: BoundModel) -> list[str]:
    """The problem, if a prior that the user set all but forbids every outcome but one."""
    problems = []
    for site in bound.structure.latent if bound.model.built_in and bound.model.settings else ():
        given = getattr(bound.priors, site.name, None)
        if site.plain_dirichlet and isinstance(given, np.ndarray) and given.shape[-1:] > (1,):
            rest = np.sort(given, axis=-1)[..., :-1].sum(axis=-1).min()
            if rest < LEAST_CONCENTRATION:
                problems.append(
                    f"A row of the prior on {site.name} has a concentration of only {rest:.1g} "
                    "beside its largest. That parts the posterior into modes, and every chain can "
                    "miss the same one. Raise the strength, or make the prior less one-sided."
                )
    return problems


def _worth_extending(mcmc: MCMC, checks: dict[str, float]) -> bool:
    gradients = float(np.mean(mcmc.stats.get("n_steps", 0)))
    step = step_work(mcmc.placed.work, gradients, mcmc.sampler.sweeps)
    again = mcmc.draws * mcmc.thin * step  # of one chain
    if mcmc.budget:
        # Effective draws grow about as the length does, so a run that falls far short never mixes.
        longer = LEAST_ESS / (UNDERESTIMATE * max(checks.get("min_ess", LEAST_ESS), 1)) - 1
        affordable = mcmc.budget.allows(again * max(longer, 1))
    else:
        affordable = mcmc.chains * again <= EXTRA_WORK
    hopeless = mcmc.thin >= 4 * mcmc.sampler.thin and checks.get("max_rhat", 0) > HOPELESS_RHAT
    return affordable and mcmc.thin < MOST_THIN and not hopeless


def restart_flipped_chains(mcmc: MCMC) -> np.ndarray:
    """Each chain's class probabilities, once all have their classes in one order."""
    by_chain = mcmc.class_probabilities()
    while mcmc.placed.bound.has_classes:
        reference = label_switching.reference_chain(mcmc.placed, mcmc.values, by_chain)
        flipped = label_switching.flipped_chains(by_chain, reference, mcmc.placed.counted)
        if not flipped:
            break
        if mcmc.restarts[flipped].max() >= RESTARTS:
            raise _KeepsFlipping(
                f"In {len(flipped)} of {counted(mcmc.chains, 'chain')} of "
                f"{mcmc.placed.bound.model.name} the classes changed places"
            )
        mcmc.restart(flipped, start=by_chain[reference])
        by_chain = mcmc.class_probabilities()
    return by_chain
