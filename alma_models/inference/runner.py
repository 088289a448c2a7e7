"""From a model and its data to a judged posterior."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from alma_models.errors import AlmaError, require_choice, require_whole
from alma_models.inference.alignment import aligned
from alma_models.inference.devices import DeviceChoice
from alma_models.inference.evaluation import at_each_draw, derived_values
from alma_models.inference.layout import Kept
from alma_models.inference.methods import METHODS, choose, require_usable
from alma_models.inference.modes import in_best_mode
from alma_models.inference.posterior import Outcome, Posterior
from alma_models.inference.sampling import Request
from alma_models.inference.structure import dimensions
from alma_models.inference.task import Subject, Task
from alma_models.inference.truncation import check_process, check_quadrature, refined
from alma_models.text import listed

FLOAT32_COUNTS = 20_000
REFINEMENTS = 2  # of a quadrature that the user left alone


@dataclass(frozen=True)
class Run:
    """How a posterior was made, and what its checks found.

    Attributes
    ----------
    method : str
        The method that ran.
    gives : str
        "exact" draws, "approximate" draws, or a "point".
    chosen_because : str
        Why `auto` chose it, if it did.
    settings : dict
        The seed, and whatever else the user set.
    checks : dict
        The figures by which it was judged, such as `max_rhat` or the `elbo` step by step.
    problems : tuple of str
        Why it should not be relied on. Empty if it passed its checks.
    notes : tuple of str
        What else a reader should know.
    """

    method: str
    gives: str
    chosen_because: str
    device: str
    settings: dict[str, Any]
    checks: dict[str, Any]
    problems: tuple[str, ...]
    notes: tuple[str, ...]


def infer(
    subject: Subject,
    method: str,
    request: Request,
    device: DeviceChoice = None,
    kept: Kept | None = None,
    /,
    **options: Any,
) -> tuple[Task, Posterior, np.ndarray, Run]:
    """The task as it ran, the posterior, the class probabilities and the record of the run."""
    require_choice("method", method, ["auto", *METHODS])
    for name, least in (("chains", 1), ("draws", 1), ("warmup", 0), ("seed", 0)):
        if getattr(request, name) is not None or name == "seed":
            require_whole(name, getattr(request, name), least)
    because, task = "", None
    if method == "auto" and subject.model.method:
        method, because = subject.model.method, f"that is the usual one for {subject.model.name}"
    elif method == "auto":
        if options:
            raise AlmaError(
                f"fit has no setting {listed(options)}. If it is one method's option, name that "
                "method with method=; if it is a prior, put it in priors=."
            )
        task = subject.task(device, precise=True, kept=kept)
        method, because = choose(task, request)

    may_refine = subject.model.priors.get(subject.model.quadrature or "") is None
    for remaining in range(REFINEMENTS * may_refine, -1, -1):
        require_usable(method, subject, request, list(options), device)
        if task is None or method != "vb":  # which the trial layout suits as it is
            task = subject.task(device, kept=kept, **_arrangement(method, subject, options))
        outcome, notes = in_best_mode(task, partial(_attempt, method, request, options))
        integral, too_coarse = check_quadrature(task, outcome.posterior)
        if not (too_coarse and remaining):
            break
        subject, task = refined(subject), None
    assert task is not None

    problems = (*outcome.problems, *too_coarse, *check_process(subject, outcome.posterior))
    asked = request._replace(progress=None)._asdict() | options
    settings = {k: v for k, v in asked.items() if isinstance(v, str | int | float | np.number)}
    if callable(options.get("guide")):
        settings["guide"] = options["guide"].__name__  # a refit then refuses it, by name
    platform = task.devices[0].platform + (f" x {len(task.devices)}" if task.devices[1:] else "")
    gives, checks = METHODS[method].gives, outcome.checks | integral
    run = Run(method, gives, because, platform, settings, checks, problems, (*notes,))
    return task, _named(task, outcome.posterior), outcome.probabilities[0], run


def _arrangement(method: str, subject: Subject, options: dict[str, Any]) -> dict[str, Any]:
    batch_size = options.get("batch_size")
    if batch_size is not None:
        require_whole("batch_size", batch_size, 1)
    elif subject.structure.exchangeable:
        batch_size = METHODS[method].batch_size
    chosen = METHODS[method]
    # Integrating sites out takes differences of large numbers.
    collapses = method == "gibbs" and bool(subject.structure.pooled_plates)
    precise = chosen.precise or (collapses and len(subject.data) > FLOAT32_COUNTS)
    return {"precise": precise, "merge_below": chosen.merge_below, "batch_size": batch_size}


def _attempt(method: str, request: Request, options: dict[str, Any], task: Task) -> Outcome:
    """One run of the method, with its chains' class probabilities pooled."""
    task.problem  # noqa: B018  (placed once, before any threads want it)
    posterior, by_chain, checks, problems = METHODS[method].run(task, request, **options)
    probabilities = by_chain.mean(axis=0, keepdims=True) if len(by_chain) > 1 else by_chain
    if not np.isfinite(probabilities).all():
        raise AlmaError(
            f"{task.subject.model.name} gave class probabilities that are not finite. Check the "
            "model for logarithms of negative numbers, and its priors for extreme values."
        )
    if METHODS[method].gives != "exact" and not posterior.dirichlet_draws:
        posterior = replace(posterior, values=aligned(task.subject, posterior.values))
    return Outcome(posterior, probabilities, checks, problems)


def _named(task: Task, posterior: Posterior) -> Posterior:
    """With its dimensions' names, and the deterministic sites beside the draws."""
    model, structure = task.subject.model, task.subject.structure
    values = {site.name: posterior.values[site.name] for site in structure.latent}
    if structure.derived and not posterior.dirichlet_draws:
        derived = at_each_draw(task, derived_values, posterior.flat())
        values |= {k: v.reshape(*posterior.shape, *v.shape[1:]) for k, v in derived.items()}
    dims = {name: axes for name, axes in dimensions(model, structure).items() if name in values}
    return replace(posterior, values=values, dims=dims, coords=dict(model.coords))
