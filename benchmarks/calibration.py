"""`python -m benchmarks.calibration` learns the constants of the default's calibration.

They minimise the mean log loss over families, subject to 22% of the eleven sets' items being
called sure: log loss alone would give up the sure items of good crowds to hedge against bad panels.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit

from alma_models.ensemble import quick_fit
from alma_models.ensemble.calibration import Constants
from benchmarks.wide_suite import SURE, RealSet, real_sets

MOST_ITEMS = 1000  # of a set's gold, evenly spaced
LEAST_SURE, PENALTY = 0.22, 10
RIDGE = 0.001  # towards the start, since there are few families
# With less than half its due the prevalence lets rare classes claim too many items.
BOUNDS = {"converged": (0, 1), "prevalence": (0.5, 1)}
START = Constants(
    scale=1, converged=0.5, prevalence=1, correlation=-0.5, panel=0, misled=-3, copies=0
)


class Learner:
    def __init__(self, sets: list[RealSet]) -> None:
        self.sets, self.cases = sets, []
        for each in sets:
            gold = each.data.codes.gold
            items = np.flatnonzero(gold >= 0)
            items = items[:: -(-len(items) // MOST_ITEMS)]
            self.cases.append(
                (quick_fit.QuickFit.of(each.data).evidence().take(items), gold[items])
            )
        groups = pd.Series([f"{each.kind} {each.family}" for each in sets])
        self.weight = 1 / groups.map(groups.value_counts()).to_numpy()
        self.eleven = np.array([each.kind == "eleven" for each in sets])

    def constants(self, without: str | None = None, start: Constants = START) -> Constants:
        """From all the families, or all but one."""
        kept = np.array([each.family != without for each in self.sets])

        def cost(values: np.ndarray) -> float:
            loss, sure = np.array([self._score(Constants(*values), *c) for c in self.cases]).T
            shortfall = max(LEAST_SURE - sure[kept & self.eleven].mean(), 0)
            penalty = PENALTY * shortfall**2 + RIDGE * np.square(values - START).sum()
            return np.average(loss, weights=kept * self.weight) + penalty

        bounds = [BOUNDS.get(name, (None, None)) for name in Constants._fields]
        found = minimize(cost, start, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7})
        return Constants(*found.x.round(2).tolist())

    @staticmethod
    def _score(constants: Constants, evidence, gold: np.ndarray) -> tuple[float, float]:
        chances = evidence.probabilities(constants)
        sure = expit((chances.max(axis=1) - SURE) / 0.006).mean()
        return -np.log(chances[np.arange(len(gold)), gold]).mean(), sure


def left_out() -> dict[str, Constants]:
    """For each family, the constants learnt from the others."""
    learner = Learner(real_sets())
    near = learner.constants()  # only to save steps
    return {name: learner.constants(name, near) for name in {each.family for each in real_sets()}}


@contextmanager
def using(constants: Constants) -> Iterator[None]:
    """Have `fit` and `aggregate` use these."""
    with mock.patch.object(quick_fit, "LEARNT", constants):
        yield


if __name__ == "__main__":
    print(Learner(real_sets()).constants())
