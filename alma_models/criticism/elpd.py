"""The record of a predictive score."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from alma_models.errors import UnreliableFitWarning, warn
from alma_models.text import counted


@dataclass(frozen=True, eq=False, repr=False)
class Elpd:
    """The expected log predictive density of new data. Higher is better.

    Attributes
    ----------
    elpd, se : float
        The sum over the observations, and its standard error.
    p : float
        The effective number of parameters.
    criterion : {"loo", "waic", "kfold"}
    unit : {"item", "label"}
        What counts as an observation.
    pointwise : pandas.DataFrame
        By observation: `elpd`, `p`, the `count` of observations that the row stands for, and for
        LOO `pareto_k`.
    problems : tuple of str
        Why the estimate may be off.
    """

    elpd: float
    se: float
    p: float
    criterion: str
    unit: str
    pointwise: pd.DataFrame
    problems: tuple[str, ...]

    def __repr__(self) -> str:
        observations = counted(int(self.pointwise["count"].sum()), "observation")
        figures = f"elpd {self.elpd:.1f}, se {self.se:.1f}, p {self.p:.1f}"
        return "\n".join(
            [f"{self.criterion} by {self.unit}, over {observations}: {figures}", *self.problems]
        )


def sum_and_error(values: np.ndarray, count: np.ndarray) -> tuple[float, float]:
    """The sum of values that each occur `count` times, and its standard error."""
    total = float(values @ count)
    return total, float(np.sqrt(np.square(values - total / count.sum()) @ count))


def summed(
    criterion: str, unit: str, count: pd.Series, columns: dict[str, np.ndarray], problems: list[str]
) -> Elpd:
    """Add the pointwise values up, and warn of any problems."""
    table = pd.DataFrame({**columns, "count": count.to_numpy()}, index=count.index)
    total, error = sum_and_error(columns["elpd"], count.to_numpy())
    for problem in problems:
        warn(problem, UnreliableFitWarning)
    p = float(columns["p"] @ count.to_numpy())
    return Elpd(total, error, p, criterion, unit, table, tuple(problems))


def log_mean_exp(log_likelihood: np.ndarray) -> np.ndarray:
    """Over the first axis, which is the draws."""
    peak = log_likelihood.max(axis=0).astype(float)
    return peak + np.log(np.exp(log_likelihood - peak).mean(axis=0))
