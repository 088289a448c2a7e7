"""Putting failed predictive checks into words, with the models that would answer them."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from alma_models import models
from alma_models.criticism.predictive import PredictiveCheck, most_surprising, run_checks
from alma_models.errors import AlmaError
from alma_models.inference.task import Subject
from alma_models.results.record import Fit
from alma_models.text import listed

ALARM = 0.025  # the data also shaped the posterior, so a true model falls below this far less often


class Findings(NamedTuple):
    """What `Diagnosis` says of the model."""

    checks: dict[str, PredictiveCheck]
    misfit: dict[str, str]
    try_next: tuple[str, ...]
    remarks: tuple[str, ...]


class Advice(NamedTuple):
    """What a statistic is called, how to word its worst row, and what could explain it."""

    title: str
    example: Callable[[pd.Series], str]
    remedy: str
    models: tuple[str, ...]
    otherwise: tuple[str, ...] = ()  # for data that none of those accepts


def _votes(row: pd.Series) -> str:
    kind = "are unanimous" if row.name == "100%" else f"have a majority of {row.name}"
    return f"{row['observed']:.1%} of the items {kind}"


def _pairs(row: pd.Series) -> str:
    one, other = (listed([coder]) for coder in row.name)
    return f"{one} and {other} agree {row['observed']:.1%} of the time"


def _labels(row: pd.Series) -> str:
    coder, label = (listed([name]) for name in row.name)
    return f"{coder} says {label} {row['observed']:.1%} of the time"


# In the order in which to put things right, since each misfit can bring on those after it.
ADVICE = {
    "labels": Advice(
        "label frequencies per coder",
        _labels,
        "Coders have leanings that the model misses",
        ("dawid_skene", "hierarchical"),
    ),
    "votes": Advice(
        "votes per item",
        _votes,
        "Items may differ in difficulty in a way that the model misses",
        ("carpenter", "glad", "random_effects"),
        ("item_difficulty",),
    ),
    "pairs": Advice(
        "agreement per pair of coders",
        _pairs,
        "Some coders may err together",
        ("subtypes",),
    ),
}
# Difficulty spreads the votes both ways. If they are off in one direction only, the likelier cause
# is coders with so few labels that their accuracy stays near the prior's.
_SHIFTED_VOTES = ADVICE["votes"]._replace(
    remedy="The overall agreement is off, so the prior on accuracy may be wrong, or else items "
    "differ in difficulty",
    models=("hierarchical", *ADVICE["votes"].models),
)
_ONE_SIDED = 0.95


def examine(fit: Fit, seed: int) -> Findings:
    """Run every check that applies, and say what came of them."""
    try:
        subject = fit._subject()
    except AlmaError as error:
        return Findings({}, {}, (), (f"The predictive checks were skipped. {error}",))
    checks, skipped = run_checks(subject, fit._posterior, ADVICE, seed)
    failed = {name: check for name, check in checks.items() if check.p_value < ALARM}
    advice = {name: _advice(check, fit) for name, check in failed.items()}
    misfit = {name: _in_words(check, advice[name]) for name, check in failed.items()}

    remarks = []
    if misfit and fit.run.problems:
        remarks.append("The failed run may itself be the cause, so put that right first.")
    if passed := [ADVICE[name].title for name in checks if name not in failed]:
        remarks.append(f"No misfit was found in {_either(passed)}.")
    for reason in dict.fromkeys(skipped.values()):
        titles = [ADVICE[name].title for name, why in skipped.items() if why == reason]
        remarks.append(f"There is no check of {_either(titles)}, since {reason}.")
    remarks += dict.fromkeys(note for check in checks.values() for note in check.notes)
    try_next = tuple(dict.fromkeys(name for entry in advice.values() for name in entry.models))
    return Findings(checks, misfit, try_next, tuple(remarks))


def _advice(check: PredictiveCheck, fit: Fit) -> Advice:
    advice = ADVICE[check.statistic]
    if check.statistic == "votes":
        gap = (check.table["observed"] - check.table["replicated"]).cumsum()
        advice = _SHIFTED_VOTES if abs(gap.sum()) > _ONE_SIDED * gap.abs().sum() else advice
    first, second = (
        tuple(name for name in names if _worth_trying(name, fit))
        for names in (advice.models, advice.otherwise)
    )
    return advice._replace(models=first or second)


def _in_words(check: PredictiveCheck, advice: Advice) -> str:
    row, instead = most_surprising(check.table).iloc[0], list(advice.models)
    action = f"try {_either(instead)}" if instead else "there is no other built-in model to suggest"
    return (
        f"Misfit in {advice.title} (p = {check.p_value:.3f}): {advice.example(row)}, where the "
        f"model expects {row['low']:.1%} to {row['high']:.1%}. {advice.remedy}; {action}."
    )


def _worth_trying(name: str, fit: Fit) -> bool:
    """Whether it is another model, and one that accepts these data."""
    try:
        Subject.of(models.REGISTRY[name], fit.data)
    except AlmaError:
        return False
    return name != fit.model_name


def _either(names: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
