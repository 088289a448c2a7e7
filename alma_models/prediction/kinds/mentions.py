"""Reading new mentions."""

from dataclasses import replace
from typing import Any

import numpy as np

from alma_models.data import Consensus
from alma_models.data.mentions import Mentions
from alma_models.data.names import extended
from alma_models.errors import AlmaError
from alma_models.inference.devices import DeviceChoice
from alma_models.inference.types import Settings
from alma_models.prediction.at_mean import predict_at_mean
from alma_models.prediction.newcomers import described_as
from alma_models.readers.reading import as_annotations
from alma_models.results.record import Fit
from alma_models.text import listed


def predict(
    fit: Fit, new: Any, seed: int, device: DeviceChoice, progress: bool | None
) -> Consensus:
    given = described_as(fit, as_annotations(new, [Mentions.kind]))
    if len(strange := given.classes.difference(fit.data.classes)):
        raise AlmaError(
            f"The fit knows the classes {listed(fit.data.classes, 12)}, not {listed(strange)}. "
            "Correct those labels, or refit."
        )
    coders, position = extended(fit.data.coders, given.coders)
    codes = given.codes._replace(coder=position[given.codes.coder].astype(np.int32))
    data = replace(given, coders=coders, classes=fit.data.classes, codes=codes)
    return predict_at_mean(fit, data, given.coders, Settings(seed=seed, progress=progress), device)
