"""What a method is given and returns, the record of a run, and the contracts that methods keep."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from alma_models.inference.binding import BoundModel
from alma_models.inference.posterior import Posterior
from alma_models.inference.problem import Problem


class Settings(NamedTuple):
    """What the user asked of any method. None leaves the choice to the method."""

    chains: int | None = None
    draws: int | None = None
    warmup: int | None = None
    seed: int = 0
    progress: bool | None = None


class Outcome(NamedTuple):
    """A method's result.

    `probabilities` are (chain, item, class), `checks` are the figures by which the run was judged,
    and `problems` say in words which of them failed.
    """

    posterior: Posterior
    probabilities: np.ndarray
    checks: dict[str, Any]
    problems: list[str]


@dataclass(frozen=True)
class Run:
    """How a posterior was made, and what its checks found.

    Attributes
    ----------
    method : str
        The method that ran.
    gives : str
        "exact" draws, "approximate" draws, or a "point".
    chosen_because : str
        Why `auto` chose it, if it did.
    settings : dict
        The seed, and whatever else the user set.
    checks : dict
        The figures by which it was judged, such as `max_rhat` or the `elbo` step by step.
    problems : tuple of str
        Why it should not be relied on. Empty if it passed its checks.
    notes : tuple of str
        What else a reader should know.
    """

    method: str
    gives: str
    chosen_because: str
    device: str
    settings: dict[str, Any]
    checks: dict[str, Any]
    problems: tuple[str, ...]
    notes: tuple[str, ...]


Record = tuple[dict[str, Any], dict[str, Any]]  # the sites' values, and the sampler's statistics


class Sampler(Protocol):
    """A transition. It is a pytree, whose static fields are compiled in."""

    @property
    def gradients_per_step(self) -> int: ...

    def start(self, problem: Problem, key: jax.Array) -> Any:
        """A random first state."""

    def resume(self, problem: Problem, state: Any) -> tuple[Any, Callable[[Any], Any]]:
        """The state brought up to date with `problem`, and the function that makes a step."""

    def record(self, problem: Problem, state: Any) -> Record:
        """What is kept of a state."""


class Method(NamedTuple):
    """How a method is run, and what it needs and gives."""

    run: Callable[..., Outcome]
    gives: str  # "exact" draws, "approximate" draws, or a "point"
    why_not: Callable[[BoundModel], str | None] = lambda bound: None
    precise: bool = False  # stopping rules compare sums that float32 cannot tell apart
    merge_below: float = 0.95
    affordable: float = float("inf")  # the most work per gradient for which `auto` picks it
    batch_size: int | None = None  # by default, where the items can be cut into minibatches

    @property
    def options(self) -> list[str]:
        parameters = inspect.signature(self.run).parameters.values()
        return [entry.name for entry in parameters if entry.kind is entry.KEYWORD_ONLY]
