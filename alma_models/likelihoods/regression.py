"""Ratings around a network's output, which training fits by their squared error."""

import jax
from jaxtyping import Array, Float

from alma_models.likelihoods.dropout import training_key
from alma_models.likelihoods.ratings import NoisyRatings


class SquaredError(NoisyRatings):
    """`NoisyRatings`, except that in training the noise is fitted to the errors and not they to it.

    A network that learns its items by heart would shrink the noise, which would weaken the weights'
    prior in turn, and spoil the score by which training stops.
    """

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
        return self._by_item(-(error[:, None] ** 2) / 2)[:, 0] * self.design.weight
