"""What `replay` asks of a kind of data."""

from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from alma_models.inference.binding import PlacedModel
from alma_models.inference.posterior import Arrays


class Standing(NamedTuple):
    """How good the answers are, by gold and by the model's own expectation."""

    accuracy: float
    expected_accuracy: float


def turns(question: np.ndarray) -> np.ndarray:
    """For each entry, how many before it have the same question."""
    return pd.Series(question).groupby(question).cumcount().to_numpy()


def mean_or_nan(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan


class Market(Protocol):
    """The labels that `replay` can buy. `question` numbers what each of them is about."""

    question: np.ndarray

    def update(self, placed: PlacedModel, draws: Arrays) -> Standing:
        """Take in the posterior after a round. This comes before `best`."""

    def best(self, rows: np.ndarray, number: int) -> np.ndarray:
        """The most informative of these labels."""
