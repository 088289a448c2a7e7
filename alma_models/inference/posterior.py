"""A posterior as plain arrays: draws, or the Dirichlet distributions that they come from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import digamma

from alma_models.inference.threads import in_threads

Arrays = dict[str, np.ndarray]

DRAWS = 1000
DRAW_BUDGET = 25_000_000  # values; an approximation that is larger gets fewer draws by default
LOG_FLOOR = -300.0  # the product of two such entries is still a normal float64
_AT_ONCE = 25


@dataclass(frozen=True)
class Posterior:
    """Draws as (chain, draw, ...), or Dirichlet concentrations from which they are made.

    Where there are `counts`, the draws are `draws_given_counts`, and a file need not hold them.
    """

    values: Arrays
    dims: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    coords: Mapping[str, Any] = field(default_factory=dict)
    stats: Arrays = field(default_factory=dict)
    dirichlet_draws: int = 0  # if not 0, `values` are concentrations
    seed: int = 0
    counts: Arrays = field(default_factory=dict)
    prior_counts: Arrays = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, int]:
        """The number of chains, and of draws in each."""
        if self.dirichlet_draws:
            return 1, self.dirichlet_draws
        chains, draws = next(iter(self.values.values())).shape[:2]
        return chains, draws

    def by_chain(self) -> Arrays:
        """All draws, as (chain, draw, ...)."""
        if self.dirichlet_draws:
            return {name: draws[None] for name, draws in self.flat().items()}
        return self.values

    def flat(self, most: int | None = None) -> Arrays:
        """Draws as (draw, ...), evenly thinned to at `most` that many."""
        total = self.shape[0] * self.shape[1]
        wanted = min(most or total, total)
        if self.dirichlet_draws:
            sites = enumerate(self.values.items())
            return {name: _dirichlet((self.seed, n), rows, wanted) for n, (name, rows) in sites}
        chosen = slice(None) if wanted == total else np.linspace(0, total - 1, wanted).astype(int)
        return {name: v.reshape(total, *v.shape[2:])[chosen] for name, v in self.values.items()}

    def typical(self) -> Arrays:
        """Of concentrations, exp(E[log site]): where `vb` takes its expectations."""
        return {
            name: np.exp((digamma(v) - digamma(v.sum(axis=-1, keepdims=True))).clip(LOG_FLOOR))
            for name, v in self.values.items()
        }

    def mean(self) -> Arrays:
        if self.dirichlet_draws:
            return {name: v / v.sum(axis=-1, keepdims=True) for name, v in self.values.items()}
        return {name: v.mean(axis=(0, 1), dtype=float) for name, v in self.values.items()}


def default_draws(size: int) -> int:
    """How many independent draws to take of `size` values each."""
    return int(np.clip(DRAW_BUDGET // size, 100, DRAWS))


def draws_given_counts(seed: int, priors: Arrays, counts: Arrays) -> Arrays:
    """A draw of each Dirichlet site for each of a sampler's (chain, draw, ...) tables of counts."""
    draws = {}
    for number, name in enumerate(sorted(counts)):
        flat = counts[name].reshape(-1, *priors[name].shape)
        drawn = _dirichlet((seed, number), priors[name], len(flat), flat)
        draws[name] = drawn.reshape(counts[name].shape)
    return draws


def _dirichlet(
    seed: tuple[int, int], concentrations: np.ndarray, draws: int, counts: np.ndarray | None = None
) -> np.ndarray:
    usual = concentrations.astype(np.float32)
    result = np.empty((draws, *usual.shape), np.float32)

    def fill(start: int) -> None:
        rng, gammas = np.random.default_rng((*seed, start)), result[start : start + _AT_ONCE]
        shapes = usual if counts is None else usual + counts[start : start + _AT_ONCE].astype("f4")
        small = shapes < 0.5  # their gammas underflow, so they are drawn higher and scaled in logs
        rng.standard_gamma(shapes + small, dtype=np.float32, out=gammas)
        if small.any():
            scaling = small * rng.standard_exponential(gammas.shape, np.float32) / shapes
            logs = np.log(gammas.clip(1e-30)) - scaling
            np.exp(logs - logs.max(axis=-1, keepdims=True), out=gammas)
        gammas /= np.einsum("...k->...", gammas)[..., None]

    in_threads(fill, range(0, draws, _AT_ONCE))
    return result
