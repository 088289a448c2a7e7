"""What `auto` lets a sampler spend.

A step of NUTS takes anything from one gradient to a thousand, so its cost shows only as it runs. It
is counted in work and not in seconds, so that one seed gives one result on any machine.
"""

from collections import Counter
from dataclasses import dataclass, field

MINUTE = 100_000_000_000  # of work, roughly, on two cores
STEP_OVERHEAD = 20_000  # the work that even the smallest step is worth
SWEEP_GRADIENTS = 2  # what a sweep of Gibbs sampling costs
ALLOWED = MINUTE


class OverBudget(Exception):
    """The sampler has spent its budget, or is bound to."""


@dataclass
class Budget:
    """An equal part for each chain, which all of its retries share."""

    each: float
    spent: Counter[int] = field(default_factory=Counter)
    written_off: Counter[int] = field(default_factory=Counter)

    def allows(self, work: float) -> bool:
        """Whether every chain can be extended by this much."""
        return max((self.spent - self.written_off).values(), default=0) + work <= self.each

    def write_off(self) -> None:
        """The runs so far diverged. Smaller steps mix more slowly, so the next must not lack the
        length that those took."""
        self.written_off = self.spent.copy()

    def charge(self, chain: int, work: float, ahead: float) -> None:
        """`ahead` is what the rest of its run is expected to take."""
        self.spent[chain] += int(work)
        if ahead and self.spent[chain] + ahead > self.each:
            raise OverBudget


def step_work(gradient_work: int, gradients: float, sweeps: int) -> float:
    return (gradients + SWEEP_GRADIENTS * sweeps) * (gradient_work + STEP_OVERHEAD)
