"""What `nuts` and `gibbs` share: warm up, restart flipped chains, and go on until they mix."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from alma_models.errors import AlmaError, require_whole
from alma_models.inference import convergence
from alma_models.inference.alignment import aligned
from alma_models.inference.binding import PlacedModel
from alma_models.inference.chains import Chains, for_each, grouped
from alma_models.inference.convergence import LEAST_DRAWS, LEAST_ESS, MOST_RHAT
from alma_models.inference.evaluation import class_probabilities
from alma_models.inference.modes import MARGIN, height
from alma_models.inference.posterior import DRAWS, Arrays, Posterior
from alma_models.inference.switching import flipped_chains, nearest_chain
from alma_models.inference.threads import progress_bar
from alma_models.inference.types import Outcome, Record, Sampler, Settings
from alma_models.text import counted

CHAINS = 4
RESTARTS = 3
EXTRA_WORK = 250_000_000_000  # about a minute on two cores
MOST_THIN = 128
HOPELESS_RHAT = 1.2  # after four times the usual run, it means different modes
STEP_OVERHEAD = 20_000  # the work that even the smallest step is worth


def sample(
    placed: PlacedModel,
    sampler: Sampler,
    settings: Settings,
    name: str,
    warmup: int,
    thin: int | None,
    usual_thin: int = 1,
    despite_divergences: bool = True,
) -> Outcome:
    """Run the chains. Unless the user fixed `draws` or `thin`, chains that have not mixed are run
    for as long again, keeping every other draw, for as long as that is affordable."""
    if thin is not None:
        require_whole("thin", thin, 1)
    chains, draws = settings.chains or CHAINS, settings.draws or DRAWS
    may_extend = thin is None and settings.draws is None
    thin = thin or usual_thin
    work = chains * draws * (placed.work + STEP_OVERHEAD)

    with progress_bar(settings.progress, name, 0) as bar:

        def started(members: list[int], attempt: int) -> Chains:
            return Chains(
                placed, sampler, [(settings.seed, chain, attempt) for chain in members], bar
            )

        def run_afresh(group: Chains) -> Record:
            group.warm_up(warmup)
            return group.sample(draws, thin)

        def run(groups: Sequence[Chains], afresh: bool) -> Record:
            members = sum(len(group.seeds) for group in groups)
            bar.total += members * (afresh * warmup + draws * thin)
            bar.refresh()
            return for_each(groups, run_afresh if afresh else lambda g: g.sample(draws, thin))

        membership = grouped(placed, range(chains))
        groups = [started(members, 0) for members in membership]
        record, restarts = run(groups, afresh=True), np.zeros(chains, int)
        while True:
            _require_finite(placed, record[0])
            probabilities = class_probabilities(placed, record[0])
            reference, flipped = _flipped(placed, record[0], probabilities)
            if flipped:
                placed = replace(placed, start=probabilities[reference])
                if restarts[flipped].max() >= RESTARTS:
                    raise AlmaError(_refusal(placed, len(flipped), chains))
                again = [i for i, members in enumerate(membership) if set(members) & set(flipped)]
                rows = [chain for index in again for chain in membership[index]]
                restarts[rows] += 1
                for index in again:
                    groups[index] = started(membership[index], restarts[membership[index][0]])
                fresh = run([groups[index] for index in again], afresh=True)
                for old, new in zip(jax.tree.leaves(record), jax.tree.leaves(fresh), strict=True):
                    old[rows] = new
                continue
            record = aligned(placed.bound, record[0]), record[1]
            checks, problems = _judge(record[0])
            gradients = np.mean(record[1].get("n_steps", 1))
            affordable = work * gradients * thin * 2 <= EXTRA_WORK and thin < MOST_THIN
            hopeless = thin >= 4 * usual_thin and checks.get("max_rhat", 0) > HOPELESS_RHAT
            hopeless |= not despite_divergences and record[1]["diverging"].any()
            if not (problems and may_extend and affordable) or hopeless:
                break
            record = jax.tree.map(_every_other, record, run(groups, afresh=False))
            thin *= 2

    checks |= {"warmup": warmup, "thin": thin, "restarts": int(restarts.sum())}
    if chains == 1:
        problems.append("One chain cannot show that it missed a mode. Run at least two.")
    return Outcome(Posterior(record[0], stats=record[1]), probabilities, checks, problems)


def sample_smoothly(
    placed: PlacedModel,
    sampler: Callable[[float], Sampler],
    targets: Sequence[float],
    settings: Settings,
    name: str,
    warmup: int,
    thin: int | None,
) -> Outcome:
    """`sample` with each target of acceptance in turn, until no draw diverges."""
    for target in targets:
        last = target == targets[-1]
        outcome = sample(placed, sampler(target), settings, name, warmup, thin, 1, last)
        if not (divergences := int(outcome.posterior.stats["diverging"].sum())):
            break
    diverged = (
        f"{counted(divergences, 'draw')} diverged at a target_accept of {target}, so part of the "
        "posterior may be missed. Tighten the priors, or reparameterise the model."
    )
    return outcome._replace(
        checks=outcome.checks | {"divergences": divergences, "target_accept": target},
        problems=[diverged] * bool(divergences) + outcome.problems,
    )


def _flipped(
    placed: PlacedModel, draws: Arrays, probabilities: np.ndarray
) -> tuple[int, list[int]]:
    """A chain to go by, and those whose classes have changed places against it."""
    if not placed.bound.has_classes:
        return 0, []
    reference = _reference_chain(placed, draws, probabilities)
    return reference, flipped_chains(probabilities, reference, placed.counted)


def _reference_chain(placed: PlacedModel, draws: Arrays, probabilities: np.ndarray) -> int:
    """The chain nearest to where they began, unless another has found a clearly higher mode."""
    began = placed.votes if placed.start is None else placed.start
    nearest = nearest_chain(probabilities, began, placed.counted)
    if not (others := flipped_chains(probabilities, nearest, placed.counted)):
        return nearest
    draws = aligned(placed.bound, draws)
    heights = {
        chain: height(placed, {name: values[chain].mean(axis=0) for name, values in draws.items()})
        + MARGIN * (chain == nearest)
        for chain in (nearest, *others)
    }
    return max(heights, key=heights.__getitem__)


def _judge(draws: Arrays) -> tuple[dict[str, Any], list[str]]:
    if next(iter(draws.values())).shape[1] < LEAST_DRAWS:
        return {}, ["There are too few draws to check. Ask for more draws."]
    sites = convergence.mixing(draws)
    # A latent site that never moved has no statistics, and is the worst case.
    rhat = {
        name: np.nan_to_num(site.rhat, nan=np.inf, posinf=np.inf).max()
        for name, site in sites.items()
    }
    ess = {name: np.nan_to_num(site.ess).min() for name, site in sites.items()}
    highest, lowest = max(rhat, key=rhat.__getitem__), min(ess, key=ess.__getitem__)
    problems = []
    if rhat[highest] > MOST_RHAT:
        remedy = (
            "Ask for more draws, or thin them."
            if rhat[highest] < 1.1
            else "If more draws do not help, the data allow several explanations: try a simpler "
            "model, stronger priors or some known answers."
        )
        problems.append(
            f"The chains disagree: R-hat reaches {rhat[highest]:.3f} for {highest}, "
            f"and should be at most {MOST_RHAT}. {remedy}"
        )
    if ess[lowest] < LEAST_ESS:
        problems.append(
            f"The draws of {lowest} are worth only {ess[lowest]:.0f} independent ones, "
            f"and intervals need {LEAST_ESS}. Ask for more draws, or thin them."
        )
    return {"max_rhat": float(rhat[highest]), "min_ess": float(ess[lowest])}, problems


def _every_other(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    both = np.concatenate([earlier, later], axis=1)
    return both[:, 1::2] | both[:, ::2] if both.dtype == bool else both[:, 1::2].copy()


def _require_finite(placed: PlacedModel, draws: Arrays) -> None:
    for name, values in draws.items():
        if not np.isfinite(values[:, -1]).all():
            raise AlmaError(
                f"The draws of {name} in {placed.bound.model.name} are not finite. "
                "Check the model for logarithms of zero, and its priors for extreme values."
            )


def _refusal(placed: PlacedModel, flipped: int, chains: int) -> str:
    return (
        f"In {flipped} of {counted(chains, 'chain')} of {placed.bound.model.name} the classes "
        f"changed places, and {RESTARTS} restarts did not cure it: nothing tells the classes "
        "apart. Give a prior that expects coders to be right (accuracy and strength), add known "
        "answers, or choose a simpler model."
    )
