"""Ratings around a network's output, which training fits by their squared error."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float
from numpyro.distributions import Normal

from alma_models.likelihoods.dropout import training_key
from alma_models.likelihoods.ratings import NoisyRatings, RatingDesign


class SquaredError(NoisyRatings):
    """`NoisyRatings`, except that in training the noise is fitted to the errors and not they to it.

    A network that learns its items by heart would shrink the noise, which would weaken the weights'
    prior in turn, and spoil the score by which training stops.
    """

    pytree_data_fields = ("output",)  # type: ignore[assignment]

    def __init__(self, design: RatingDesign, output: jax.Array, *coders: Any, tails: Any) -> None:
        self.output = output  # `value` has the known answers in its place
        super().__init__(design, output, *coders, tails=tails)

    @property
    def parameters(self) -> list[jax.Array]:
        return [*super().parameters, self.output]

    def log_prob(self, value: Float[Array, " labels"]) -> Float[Array, " item"]:
        if training_key() is None:
            return super().log_prob(value)
        fixed = jax.lax.stop_gradient((self.value, self.bias, self.scale))
        design = self.design
        noise = (self.noise**2 - design.rounding**2).clip(1e-12) ** 0.5
        of_noise = NoisyRatings(design, *fixed, noise, tails=self.tails).log_prob(value)
        return self.held_out_score(value) + of_noise

    def held_out_score(self, value: Float[Array, " labels"]) -> Float[Array, " item"]:
        """Minus half of each item's squared error, in standard scores, times its weight."""
        item, coder = self.design.item, self.design.coder
        error = value - self.bias[coder] - self.scale[coder] * self.value[item]
        missed = jnp.where(self.design.is_known, self.value - self.output, 0)
        return -(self._by_item(error[:, None] ** 2)[:, 0] + missed**2) / 2 * self.design.weight

    def _log_known(self) -> Any:
        """A known answer teaches the network as a typical coder without bias would."""
        density = Normal(self.output, self.noise.mean()).log_prob(self.value)
        return jnp.where(self.design.is_known, density - jnp.log(self.design.unit), 0)
