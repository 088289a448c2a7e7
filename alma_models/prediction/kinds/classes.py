"""Predicting class labels.

A fit's draws are the prior for a new item, so its class probabilities are the joint averaged over
the draws and then normalised. New coders are first inferred from the new labels, with everything
else held at its posterior mean. Their draws have then seen each item once already, so the joint is
divided by that item's likelihood at the mean. For a single new item this is exact.
"""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from numpyro.primitives import Messenger

from alma_models.data import NO_ANSWER, Annotations, Codes, Consensus
from alma_models.data.classes import match_classes
from alma_models.data.consensus import TIE_MARGIN, answer_tables
from alma_models.data.names import locate, recode
from alma_models.errors import AlmaError, UnreliableFitWarning, warn
from alma_models.inference.devices import DeviceChoice
from alma_models.inference.evaluation import mean_by_item
from alma_models.inference.layout import Block
from alma_models.inference.posterior import DRAW_BUDGET, Arrays, Posterior
from alma_models.inference.problem import Problem, Program, Values
from alma_models.inference.runner import infer
from alma_models.inference.sampling import Request
from alma_models.inference.task import Subject
from alma_models.likelihoods import Design
from alma_models.readers.reading import Source, as_annotations
from alma_models.results.communities import community_tables
from alma_models.results.profiles import profile
from alma_models.results.record import Fit
from alma_models.text import listed


def predict(
    fit: Fit, new: Annotations | Source, seed: int, device: DeviceChoice, progress: bool | None
) -> Consensus:
    given = as_annotations(new)
    subject = fit._subject(in_terms_of(fit.data, given))
    structure, data = subject.structure, subject.data
    if not structure.exchangeable or structure.within("item"):
        raise AlmaError(
            f"{fit.model_name} has facts or parameters for each of its own items, so it cannot "
            "predict others. Fit it to the old and the new labels together."
        )
    names = [site.name for site in structure.latent]
    most = max(DRAW_BUDGET // structure.size, 100)
    old, mean = fit._posterior.flat(most), fit._posterior.mean()
    draws = {name: old[name] for name in names}
    at_mean = {name: np.broadcast_to(mean[name], old[name].shape) for name in names}

    seen = len(fit.data.coders)
    if len(data.coders) > seen and structure.within("coder"):
        inferred = _infer_newcomers(subject, mean, Request(seed=seed, progress=progress), device)
        new = inferred.flat(most)
        size = max(len(draws[names[0]]), len(next(iter(new.values()))))
        for site in structure.latent:
            for values in (draws, at_mean):
                values[site.name] = np.resize(values[site.name], (size, *mean[site.name].shape))
                if "coder" in site.plates:
                    axis = 1 + site.plates.index("coder")
                    theirs = np.resize(new[site.name], (size, *site.shape))
                    parts = values[site.name], np.split(theirs, [seen], axis)[1]
                    values[site.name] = np.concatenate(parts, axis)

    task = subject.task(device, precise=True)
    joint = mean_by_item(task, _relative_joint, (draws, at_mean))
    labels, probabilities = answer_tables(data, joint, TIE_MARGIN)
    coders = fit.coders
    if len(data.coders) > seen:
        extended = Posterior({name: values[None] for name, values in draws.items()})
        newcomers = profile(task, extended, probabilities.to_numpy()).coders.iloc[seen:]
        coders = pd.concat([coders, newcomers])
        if (membership := community_tables(task, extended, fit.prevalence)[1]) is not None:
            coders["community"] = [*fit.coders["community"], *membership.idxmax(axis=1).iloc[seen:]]
    row = locate(given.coders, data.coders)
    coders = coders.iloc[row].set_axis(given.coders).assign(new=row >= seen)
    return Consensus(labels, probabilities, coders, f"prediction from {fit.model_name}")


def _relative_joint(problem: Problem, block: Block, pair: tuple[Values, Values]) -> jax.Array:
    at_draw, at_mean = (problem.likelihood(v, block).log_joint(block.labels) for v in pair)
    return jnp.exp((at_draw - jax.nn.logsumexp(at_mean, axis=-1, keepdims=True)).clip(max=600))


def in_terms_of(fitted: Annotations, data: Annotations) -> Annotations:
    """`data` with the fit's classes, and with the fit's coders first and any newcomers after."""
    codes = data.codes
    classes = match_classes(data.classes, fitted.classes)
    used = np.union1d(codes.label, codes.known[codes.known != NO_ANSWER])
    if len(strange := used[classes[used] < 0]):
        raise AlmaError(
            f"The fit knows the classes {listed(fitted.classes, 12)}, not "
            f"{listed(data.classes[strange])}. Correct those labels, or refit with classes=."
        )
    position = locate(data.coders, fitted.coders)
    unseen = position < 0
    position[unseen] = len(fitted.coders) + np.arange(unseen.sum())
    coder, label = recode(codes.coder, position), recode(codes.label, classes)
    order = np.lexsort((label, coder, codes.item))
    gold, known = np.full_like(codes.gold, NO_ANSWER), recode(codes.known, classes)
    group = _groups_among(fitted.groups, data)
    return replace(
        data,
        coders=fitted.coders.append(data.coders[unseen]),
        classes=fitted.classes,
        groups=fitted.groups,
        codes=Codes(codes.item, coder[order], label[order], gold, known, codes.counts, group),
    )


def _groups_among(groups: pd.Index, data: Annotations) -> np.ndarray:
    if not len(groups):
        return 0 * data.codes.group
    position = locate(data.groups, groups)
    if not len(position) or (position < 0).any():
        raise AlmaError(
            f"The fit has a prevalence for each of the groups {listed(groups, 12)}, and the new "
            f"items have {listed(data.groups[position < 0]) or 'no group'}. Read them with group=, "
            "or refit."
        )
    return recode(data.codes.group, position)


def _infer_newcomers(
    subject: Subject, mean: Arrays, request: Request, device: DeviceChoice
) -> Posterior:
    fixed = {site.name: mean[site.name] for site in subject.structure.latent}
    model = replace(
        subject.model,
        function=newcomers,
        make_priors=lambda _: (subject.priors, fixed),
        exchangeable=True,
        unordered=None,  # the fixed sites give the order
        quadrature=None,
        settings={"fitted": subject.program},
    )
    _, posterior, _, run = infer(Subject.of(model, subject.data), "auto", request, device)
    if run.problems:
        warn(
            f"The new coders' profiles are in doubt. {' '.join(run.problems)}", UnreliableFitWarning
        )
    return posterior


def newcomers(design: Design, labels: Any = None, *, priors: Any, fitted: Program) -> None:
    """A fitted model in which only the new coders' parameters are still free."""
    with _Fixing(priors[1]):
        fitted(design, labels, priors[0])


class _Fixing(Messenger):
    """Hides the sites that all coders share, and overwrites the first coders in the others."""

    def __init__(self, values: Values) -> None:
        super().__init__()
        self.values = values

    def process_message(self, message: dict[str, Any]) -> None:
        plates = [frame.name for frame in message.get("cond_indep_stack", ())]
        if message["type"] == "deterministic":
            message["stop"] = True
        elif (
            message["type"] == "sample" and message["name"] in self.values and "coder" not in plates
        ):
            message.update(value=self.values[message["name"]], stop=True)

    def postprocess_message(self, message: dict[str, Any]) -> None:
        if message["type"] == "sample" and message["name"] in self.values:
            value, fixed = jnp.asarray(message["value"]), self.values[message["name"]]
            message["value"] = value.at[tuple(map(slice, fixed.shape))].set(fixed)
