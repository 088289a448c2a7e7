"""Predicting sets of classes, as yes-or-no labels."""

from dataclasses import replace

import numpy as np

from alma_models.data import NO_ANSWER, Consensus
from alma_models.data.classes import match_classes
from alma_models.data.consensus import TIE_MARGIN
from alma_models.data.label_sets import LabelSets
from alma_models.errors import AlmaError
from alma_models.inference.devices import DeviceChoice
from alma_models.prediction.kinds import classes
from alma_models.readers.reading import Source, as_annotations
from alma_models.results.record import Fit
from alma_models.text import listed


def predict(
    fit: Fit, new: LabelSets | Source, seed: int, device: DeviceChoice, progress: bool | None
) -> Consensus:
    data = _in_terms_of(fit.data, as_annotations(new, [LabelSets.kind]))
    found = classes.predict(
        replace(fit, data=fit.data.modelled), data.modelled, seed, device, progress
    )
    tables = data.answer_tables(found.probabilities["present"].to_numpy(), TIE_MARGIN)
    coders = found.coders.copy()
    coders.loc[coders["new"], "labels"] //= len(data.classes)
    return Consensus(*tables, coders, found.method)


def _in_terms_of(fitted: LabelSets, data: LabelSets) -> LabelSets:
    """With the fit's classes. A coder said no to any that the new sets lack."""
    if data.kind != fitted.kind:
        raise AlmaError(
            f"The fit is of label sets, and the new data are {data.kind}. "
            "Read them with kind='label_sets'."
        )
    place = match_classes(data.classes, fitted.classes)
    if (place < 0).any():
        raise AlmaError(
            f"The fit knows the classes {listed(fitted.classes, 12)}, not "
            f"{listed(data.classes[place < 0])}. Correct those labels, or refit with classes=."
        )

    def widened(rows: np.ndarray) -> np.ndarray:
        result = np.zeros((len(rows), len(fitted.classes)), np.int8)
        result[:, place] = rows
        result[rows[:, 0] == NO_ANSWER] = NO_ANSWER
        return result

    sets = {name: widened(getattr(data.codes, name)) for name in ("label", "gold", "known")}
    return replace(data, classes=fitted.classes, codes=data.codes._replace(**sets))
