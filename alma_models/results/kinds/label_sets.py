"""The results of a model of class labels, fitted to whether each class applies."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from alma_models.data.consensus import TIE_MARGIN
from alma_models.data.label_sets import LabelSets
from alma_models.inference.binding import PlacedModel
from alma_models.inference.posterior import Posterior
from alma_models.results.kinds import classes
from alma_models.results.profiles import FLAGS
from alma_models.results.summary import ROWS_SHOWN, flag_counts, least_accurate, sureness

if TYPE_CHECKING:
    from alma_models.results.record import Fit


def tables(
    data: LabelSets, placed: PlacedModel, posterior: Posterior, probabilities: np.ndarray
) -> dict[str, Any]:
    found = classes.tables(data.modelled, placed, posterior, probabilities)
    present = found["probabilities"]["present"].to_numpy()
    found["labels"], found["probabilities"] = data.answer_tables(present, TIE_MARGIN)
    found["coders"]["labels"] = data.labels_per("coder")
    shares = found.pop("prevalence_by_group").xs("present", level="true_class")
    return found | {"prevalence": shares.set_axis(data.classes.rename("true_class"))}


def facts(fit: "Fit") -> list[str]:
    return [sureness(fit.labels, "whole set"), *flag_counts(fit, FLAGS)]


def shown(fit: "Fit") -> dict[str, pd.DataFrame]:
    assert fit.prevalence is not None
    caption = "Classes" if len(fit.prevalence) <= ROWS_SHOWN else "The commonest classes"
    return {caption: fit.prevalence.nlargest(ROWS_SHOWN, "prevalence")} | least_accurate(fit)
