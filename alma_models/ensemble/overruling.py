"""Where the answer is not the majority's, and what each vote did to make it so."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import exprel, logsumexp

from alma_models.data.annotations import Annotations, tally
from alma_models.data.base import NO_ANSWER
from alma_models.ensemble.ballots import Ballots
from alma_models.ensemble.calibration import Calibration, Panel
from alma_models.ensemble.members import Opinion
from alma_models.errors import warn
from alma_models.text import listed

DRIFT, LEAST_DRIFTED = 0.75, 20  # the share of a class, and its items, won against the majority


def overruling(
    data: Annotations,
    ballots: Ballots,
    opinions: Mapping[str, Opinion],
    panel: Panel,
    calibration: Calibration,
    labels: pd.DataFrame,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables `overruled` and `contributions`. A known answer overrules nothing."""
    counted = tally(ballots.item, ballots.label, ballots.items, ballots.classes, ballots.times)
    answer = data.classes.get_indexer(pd.Index(labels["label"]))[ballots.labelled]
    behind = counted[np.arange(ballots.items), answer] < counted.max(axis=1)
    items = np.flatnonzero(behind & (ballots.known == NO_ANSWER))
    answer, counted, panel = answer[items], counted[items].astype(int), panel.take(items)
    # Of classes that tie for the most votes, the likeliest is the rival.
    rival = (counted + panel.probabilities(calibration) / 2).argmax(axis=1)

    sharpness, place = panel.sharpness(calibration), np.arange(len(items))
    logits = panel.log_belief * sharpness[..., None]
    parts = logits - logsumexp(logits, axis=2, keepdims=True)
    parts += np.log(panel.weights(calibration).clip(1e-300))[..., None]
    ours, theirs = parts[place, :, answer], parts[place, :, rival]
    totals = logsumexp(ours, axis=1), logsumexp(theirs, axis=1)
    # With logarithmic means for weights, the members' log odds add up to those of their average.
    say = sharpness * np.exp(_log_mean(ours, theirs) - _log_mean(*totals)[:, None])

    votes = np.flatnonzero(np.isin(ballots.item, items))
    owner, rows = np.searchsorted(items, ballots.item[votes]), np.arange(len(votes))
    contribution = np.zeros(len(votes))
    for member, opinion in enumerate(opinions.values()):
        evidence = opinion.evidence(votes)
        gain = evidence[rows, answer[owner]] - evidence[rows, rival[owner]]
        contribution += say[owner, member] * gain

    names, log_odds = data.items[ballots.labelled[items]], totals[0] - totals[1]
    overruled = {
        "label": data.classes[answer],
        "confidence": labels["confidence"].to_numpy()[ballots.labelled[items]],
        "votes": counted[place, answer],
        "majority": data.classes[rival],
        "majority_votes": counted[place, rival],
        "log_odds": log_odds,
        "prior": log_odds - np.bincount(owner, contribution, len(items)),
    }
    contributions = {
        "coder": data.coders[ballots.coder[votes]],
        "label": data.classes[ballots.label[votes]],
        "times": ballots.times[votes],
        "contribution": contribution,
    }
    return (
        pd.DataFrame(overruled, names).sort_values("log_odds", ascending=False, kind="stable"),
        pd.DataFrame(contributions, names[owner]),
    )


def warn_of_drift(data: Annotations, labels: pd.DataFrame, overruled: pd.DataFrame) -> None:
    """A rare class can be taken over by a recognisable part of a common one."""
    counts = pd.Series(data.codes.counts, data.items)
    held = counts.groupby(labels["label"], sort=False).sum()
    won = counts[overruled.index].groupby(overruled["label"], sort=False).sum()
    drifted = won.index[(won >= LEAST_DRIFTED) & (won > DRIFT * held[won.index])]
    if len(drifted):
        warn(
            f"Most items labelled {listed(drifted)} had a majority for another class. Either "
            "coders often miss these items, or the label now stands for a part of that other "
            "class. Read some of `overruled`, and give their answers with known=."
        )


def _log_mean(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The log of (a - b) / (log a - log b), from the logs of a and b."""
    return np.maximum(first, second) + np.log(exprel(-np.abs(first - second)))
