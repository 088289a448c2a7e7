"""When training should stop, and whether its result can be relied on."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from alma_models.errors import AlmaError
from alma_models.inference.binding import PlacedModel
from alma_models.inference.devices import place
from alma_models.inference.layout import Block
from alma_models.inference.problem import Problem
from alma_models.text import counted, listed

PATIENCE = 6  # rounds without a gain, or half as many as came before them
LEAST_GAIN = 1e-4  # in the log likelihood of an item
LEAST_HELD_OUT = 10  # items
LEAST_VOTED = 10  # items on which a class wins the vote, for its loss to be noticed
LOST = 0.1  # the share of those that a lost class keeps, at most


def require_finite(height: Any) -> None:
    if not np.isfinite(height):
        raise AlmaError("The loss is not finite. Lower learning_rate, or standardise the features.")


def split(placed: PlacedModel, share: float, seed: int) -> tuple[Problem, Problem, float]:
    """The problem without some items, that with only those, and their number."""
    weight = np.asarray(placed.layout.blocks.design.weight)
    labelled = placed.layout.slot[placed.bound.data.labels_per("item") > 0]
    slots = np.unique(labelled[weight.reshape(-1)[labelled] > 0])
    if len(slots) < 2:
        raise AlmaError("There are too few items to hold any out. Set held_out=0 and max_epochs.")
    size = int(np.clip(round(share * len(slots)), 1, len(slots) - 1))
    apart = np.zeros_like(weight)
    chosen = np.random.default_rng((seed, 1)).choice(slots, size, replace=False)
    apart.reshape(-1)[chosen] = weight.reshape(-1)[chosen]

    def weighted(weight: np.ndarray) -> Problem:
        design, labels = placed.problem.blocks
        design = replace(design, weight=place(weight, placed.devices, sharded=True))
        return replace(placed.problem, blocks=Block(design, labels))

    return weighted(weight - apart), weighted(apart), float(apart.sum())


def when_to_stop(
    rounds: Iterator[tuple[int, float]], size: float
) -> tuple[dict[str, Any], list[str]]:
    """From each round's epochs and score: the checks, with the best `epochs`, and any problems."""
    epochs, scores, best, problems = [], [], 0, []
    for number, (done, score) in enumerate(rounds):
        epochs.append(done)
        scores.append(score)
        require_finite(score)
        best = number if score > scores[best] + LEAST_GAIN else best
        if number - best >= max(PATIENCE, best / 2):
            break
    if len(scores) - 1 - best < PATIENCE:
        problems.append(
            f"The held-out labels had not stopped improving after {counted(epochs[-1], 'epoch')}. "
            "Raise max_epochs."
        )
    if size < LEAST_HELD_OUT:
        problems.append(
            f"With {counted(int(size), 'item')} held out, the time to stop is a matter of chance. "
            "Raise held_out, or sample a linear network: hidden=0 and method='nuts'."
        )
    found = {"epochs": epochs[best], "held_out_items": int(size)}
    return found | {"held_out": dict(zip(epochs, scores, strict=True))}, problems


def lost_classes(placed: PlacedModel, probabilities: np.ndarray) -> list[str]:
    """A problem, if the network has given up a class and left the coders to explain its labels."""
    votes = placed.votes
    leads = votes == votes.max(axis=1, keepdims=True)
    wins = leads & (leads.sum(axis=1, keepdims=True) == 1)
    voted, held = placed.counted @ wins, placed.counted @ probabilities
    if not (lost := (voted >= LEAST_VOTED) & (held < LOST * voted)).any():
        return []
    return [
        f"Hardly any item is given the classes {listed(placed.bound.data.classes[lost])}, which "
        f"win the vote on {counted(int(voted[lost].sum()), 'item')}. Raise the prior's accuracy, "
        "or add known answers of those classes."
    ]
