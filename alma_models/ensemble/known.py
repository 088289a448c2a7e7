"""Weighting and calibrating the members by how well they predict the known answers."""

import numpy as np
from scipy.optimize import minimize

from alma_models.data.annotations import Annotations
from alma_models.data.base import NO_ANSWER
from alma_models.ensemble.ballots import Ballots
from alma_models.ensemble.calibration import Calibration, Panel
from alma_models.ensemble.members import opinions_on

LEAST_KNOWN = 10
FOLDS = 3
# How far each constant is expected to differ from its default, between data sets.
SPREAD = Calibration(level=0.3, dissent=0.5, dawid_skene=1.5, one_coin=1.5)


def calibrate(data: Annotations, ballots: Ballots) -> tuple[Calibration, int]:
    """The constants that suit these data, and how many known answers that rests on.

    Each answer is predicted by members that were not told it.
    """
    tested = np.flatnonzero(ballots.known != NO_ANSWER)
    if (number := int(ballots.counts[tested].sum())) < LEAST_KNOWN:
        return Calibration(), 0
    tested = tested[np.argsort(ballots.known[tested], kind="stable")]
    folds = [tested[first::FOLDS] for first in range(min(FOLDS, len(tested)))]
    panels = []
    for fold in folds:
        known = data.codes.known.copy()
        known[ballots.labelled[fold]] = NO_ANSWER
        blind = Ballots(data, ballots.voice, known)
        panels.append(Panel.of(blind, opinions_on(blind)).take(fold))
    panel, items = Panel(*map(np.concatenate, zip(*panels, strict=True))), np.concatenate(folds)

    def stepped(steps: np.ndarray) -> Calibration:
        return Calibration(*(Calibration() + steps * SPREAD).tolist())

    def cost(steps: np.ndarray) -> float:
        loss = ballots.counts[items] @ panel.log_loss(stepped(steps), ballots.known[items])
        return (loss + steps @ steps / 2) / number

    bounds = [(-8, 8)] * len(SPREAD)
    return stepped(minimize(cost, np.zeros(len(SPREAD)), bounds=bounds).x), number
