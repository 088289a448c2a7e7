"""From annotations to `BestLabels`."""

import numpy as np
import pandas as pd

from alma_models.data.annotations import Annotations
from alma_models.data.consensus import TIE_MARGIN, answer_tables
from alma_models.ensemble.ballots import Ballots, CoderGroups, voices_of
from alma_models.ensemble.calibration import Panel
from alma_models.ensemble.coders import coder_table
from alma_models.ensemble.dependence import correlations, effective_votes
from alma_models.ensemble.known import calibrate
from alma_models.ensemble.members import MEMBERS, opinions_on, shares_by_group
from alma_models.ensemble.overruling import overruling, warn_of_drift
from alma_models.ensemble.pairs import by_pair
from alma_models.ensemble.result import BestLabels
from alma_models.errors import AlmaError, warn
from alma_models.text import listed


def best_labels(data: Annotations, coder_groups: CoderGroups | None = None) -> BestLabels:
    """Fit the members, combine them, and explain the result. Gold is never read."""
    if len(data.classes) < 2:
        raise AlmaError(
            f"There is only one class, {str(data.classes[0])!r}, so there is nothing to infer. "
            "Check the label column, or declare the other classes with classes=."
        )
    ballots = Ballots(data, voices_of(data, coder_groups), data.codes.known)
    opinions = opinions_on(ballots)
    panel = Panel.of(ballots, opinions)
    calibration, known = calibrate(data, ballots)
    belief = ballots.with_known(panel.probabilities(calibration))
    labels, probabilities = answer_tables(data, _for_all_items(data, ballots, belief), TIE_MARGIN)
    overruled, contributions = overruling(data, ballots, opinions, panel, calibration, labels)
    warn_of_drift(data, labels, overruled)

    def mean(by_item: np.ndarray) -> np.ndarray:
        return np.average(by_item, axis=0, weights=ballots.counts)

    members = {
        "weight": mean(panel.weights(calibration)),
        "sharpness": mean(panel.sharpness(calibration)),
        "agreement": mean(panel.log_belief.argmax(axis=2) == belief.argmax(axis=1)[:, None]),
    }
    correlation = correlations(ballots, belief)
    pairs, cliques = by_pair(ballots, belief, data.coders)
    if cliques:
        warn(
            f"The coders {listed(cliques[0], 8)} make nearly the same errors. If they share a "
            "source, put them in one of coder_groups (--group-coders), to count them once."
        )
    return BestLabels(
        labels,
        probabilities,
        coder_table(data, ballots, belief).assign(correlation=correlation),
        "ensemble",
        members=pd.DataFrame(members, pd.Index(list(MEMBERS), name="model")),
        overruled=overruled,
        contributions=contributions,
        dependence=pairs,
        effective_coders=float(mean(effective_votes(ballots, correlation))),
        coders_per_item=float(mean(ballots.present)),
        cliques=cliques,
        calibrated_on=known,
    )


def _for_all_items(data: Annotations, ballots: Ballots, belief: np.ndarray) -> np.ndarray:
    """An item without labels gets the prevalence in its group."""
    counts = ballots.items_by_group @ (ballots.counts[:, None] * belief)
    everything = shares_by_group(counts)[data.codes.group]
    everything[ballots.labelled] = belief
    return everything
