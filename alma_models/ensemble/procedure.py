"""From annotations to `BestLabels`."""

import numpy as np
import pandas as pd

from alma_models.data.annotations import Annotations
from alma_models.data.consensus import TIE_MARGIN, answer_tables
from alma_models.ensemble.ballots import Ballots, CoderGroups, voices_of
from alma_models.ensemble.dependence import correlation_of_errors
from alma_models.ensemble.overruling import overruling, warn_of_drift
from alma_models.ensemble.profiles import quick_profiles
from alma_models.ensemble.quick_fit import Calibrated, QuickFit
from alma_models.ensemble.result import BestLabels
from alma_models.errors import AlmaError, warn
from alma_models.text import listed


def best_labels(data: Annotations, coder_groups: CoderGroups | None = None) -> BestLabels:
    """Estimate the model, calibrate its labels, and explain the result."""
    if len(data.classes) < 2:
        raise AlmaError(
            f"There is only one class, {str(data.classes[0])!r}, so there is nothing to infer. "
            "Check the label column, or declare the other classes with classes=."
        )
    ballots = Ballots(data, voices_of(data, coder_groups))
    quick = QuickFit(ballots)
    quick.give_notice(data.coders)
    calibrated = quick.calibrated()
    belief = calibrated.probabilities
    labels, probabilities = answer_tables(data, belief, TIE_MARGIN)
    overruled, contributions = overruling(data, quick, calibrated, labels)
    warn_of_drift(data, labels, overruled)

    # Against hedged probabilities, even independent coders would seem to err together.
    hedged = calibrated.adapted is not None or quick.link.independent < 0.5
    truth = belief if hedged else quick.apparent
    correlation = correlation_of_errors(ballots, truth).by_coder
    effective = ballots.by_item(ballots.weight / (1 + correlation[ballots.coder] * ballots.others))
    pairs, cliques = quick.pairs.table(truth, data.coders)
    if cliques:
        warn(
            f"The coders {listed(cliques[0], 8)} make nearly the same errors, so their votes are "
            "discounted. If they share a source, put them in one of coder_groups "
            "(--group-coders), to count them exactly once."
        )
    heard = ballots.counts * (ballots.voices > 0)
    return BestLabels(
        labels,
        probabilities,
        quick_profiles(data, quick, belief).assign(correlation=correlation),
        "consensus",
        members=_members(calibrated, heard),
        overruled=overruled,
        contributions=contributions,
        dependence=pairs,
        effective_coders=float(np.average(effective, weights=heard)),
        coders_per_item=float(np.average(ballots.present, weights=heard)),
        cliques=cliques,
        calibrated_on=0 if calibrated.adapted is None else ballots.answered,
    )


def _members(calibrated: Calibrated, counts: np.ndarray) -> pd.DataFrame:
    sharpness = np.average(
        calibrated.evidence.sharpness(calibrated.constants)[:, 0], weights=counts
    )
    if calibrated.adapted is not None:
        sharpness *= 1 + calibrated.adapted.scale.item()
    best = calibrated.probabilities.argmax(axis=1)
    members = {
        "weight": [1 - calibrated.independent, calibrated.independent],
        "sharpness": [sharpness, 1.0],
        "agreement": [
            np.average(part.argmax(axis=1) == best, weights=counts)
            for part in (calibrated.tempered, calibrated.model)
        ],
    }
    return pd.DataFrame(members, pd.Index(["tempered", "untempered"], name="model"))
