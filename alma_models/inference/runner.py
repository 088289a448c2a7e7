"""From a model and its data to a judged posterior."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from alma_models.data import NO_ANSWER
from alma_models.errors import AlmaError, require_choice, require_whole
from alma_models.inference import svi
from alma_models.inference.devices import DeviceChoice
from alma_models.inference.evaluation import at_each_draw, derived_values
from alma_models.inference.layout import Kept
from alma_models.inference.methods import METHODS, choose, require_usable
from alma_models.inference.posterior import Posterior
from alma_models.inference.sampling import Request
from alma_models.inference.structure import dimensions
from alma_models.inference.switching import swapped_classes, vote_shares
from alma_models.inference.task import Subject, Task
from alma_models.text import listed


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
    device: DeviceChoice = "cpu",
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
    if method == "auto":
        if options:
            raise AlmaError(
                f"fit has no setting {listed(options)}. If it is one method's option, name that "
                "method with method=; if it is a prior, put it in priors=."
            )
        task = subject.task(device, precise=True, kept=kept)
        method, because = choose(task, request)
    require_usable(method, subject, request, list(options))
    if task is None or method != "vb":  # which the trial layout suits as it is
        task = subject.task(device, kept=kept, **_arrangement(method, subject, options))
    task.problem  # noqa: B018  (placed once, before any threads want it)

    posterior, by_chain, checks, problems = METHODS[method].run(task, request, **options)
    probabilities = by_chain.mean(axis=0) if len(by_chain) > 1 else by_chain[0]
    if not np.isfinite(probabilities).all():
        raise AlmaError(
            f"{subject.model.name} gave class probabilities that are not finite. Check the model "
            "for logarithms of negative numbers, and its priors for extreme values."
        )
    notes: list[str] = []
    if reversal := _against_the_vote(task, probabilities):
        (notes if (subject.data.codes.known != NO_ANSWER).any() else problems).append(reversal)
    asked = request._replace(progress=None)._asdict() | options
    settings = {k: v for k, v in asked.items() if isinstance(v, str | int | float | np.number)}
    platform = task.devices[0].platform + (f" x {len(task.devices)}" if task.devices[1:] else "")
    run = Run(
        method, METHODS[method].gives, because, platform, settings, checks, (*problems,), (*notes,)
    )
    return task, _named(task, posterior), probabilities, run


def _arrangement(method: str, subject: Subject, options: dict[str, Any]) -> dict[str, Any]:
    batch_size = options.get("batch_size")
    if batch_size is not None:
        require_whole("batch_size", batch_size, 1)
    elif "batch_size" in METHODS[method].options and subject.structure.exchangeable:
        batch_size = svi.BATCH_SIZE
    chosen = METHODS[method]
    return {"precise": chosen.precise, "merge_below": chosen.merge_below, "batch_size": batch_size}


def _against_the_vote(task: Task, probabilities: np.ndarray) -> str | None:
    data = task.subject.data
    swapped = swapped_classes(probabilities, vote_shares(task.votes), data.codes.counts)
    if not swapped:
        return None
    return (
        f"The classes {listed(data.classes[swapped])} have changed places against the vote. That "
        "is right only if priors or known answers show that most coders mix them up."
    )


def _named(task: Task, posterior: Posterior) -> Posterior:
    """With its dimensions' names, and the deterministic sites beside the draws."""
    model, structure = task.subject.model, task.subject.structure
    values = {site.name: posterior.values[site.name] for site in structure.latent}
    if structure.derived and not posterior.dirichlet_draws:
        derived = at_each_draw(task, derived_values, posterior.flat())
        values |= {k: v.reshape(*posterior.shape, *v.shape[1:]) for k, v in derived.items()}
    dims = {name: axes for name, axes in dimensions(model, structure).items() if name in values}
    return replace(posterior, values=values, dims=dims, coords=dict(model.coords))
