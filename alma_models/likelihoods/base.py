"""What the runner asks of the distribution at a model's `label` site."""

from typing import Any

import jax
from numpyro.distributions import Distribution


class Likelihood(Distribution):
    """All the labels of a design, as one event.

    `log_prob` has a term for each entry of `design.weight`, multiplied by it.
    """

    design: Any
    difficulty: Any = None
    states: int = 1  # how many are summed out for each class of an item

    @property
    def scores(self) -> str:
        """What the density is of. Fits can be compared only if this is the same."""
        return "the labels"

    @property
    def parameters(self) -> list[Any]:
        """The arrays through which the model's sites act."""
        raise NotImplementedError

    @property
    def work_per_label(self) -> int:
        """The cost of a label in a gradient, where one label under one class costs 1."""
        return 1

    @property
    def table_size(self) -> int:
        """The size of whatever each block of labels must work out again."""
        return 0

    def log_prob_left_out(self, value: jax.Array) -> jax.Array:
        """What LOO scores. It differs from `log_prob` where observations share a hidden state."""
        return self.log_prob(value)

    def log_marginal(self, value: jax.Array, unit: str) -> jax.Array | None:
        """The terms of LOO with the items' own sites integrated out, if it can do that itself."""
        return None

    def log_prob_by_label(self, value: jax.Array) -> jax.Array:
        """The log probability of each label given the others of its observation."""
        raise NotImplementedError

    def class_probabilities(self, value: jax.Array) -> jax.Array:
        """Items x classes, where the truth is a class."""
        raise NotImplementedError

    def sample_with_truth(
        self, key: jax.Array, sample_shape: tuple[int, ...] = ()
    ) -> tuple[jax.Array, Any]:
        """Draw labels, and whatever was summed out behind them."""
        raise NotImplementedError

    def sample(self, key: jax.Array, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        return self.sample_with_truth(key, sample_shape)[0]
