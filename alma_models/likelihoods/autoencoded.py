"""The objective of a variational autoencoder whose code is the true class."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from alma_models.likelihoods.classifier import LOSS
from alma_models.likelihoods.design import Design
from alma_models.likelihoods.gathering import sum_by_item
from alma_models.likelihoods.latent_class import LatentClass


class Autoencoded(LatentClass):
    """Labels that a `LatentClass` decodes from the class, and that one layer encodes into it.

    The encoder's input would be an item's labels, one-hot, in a block for every coder. Its product
    with the weights is the sum of one row per label, so that input is never built.
    """

    pytree_data_fields = ("encoder",)  # type: ignore[assignment]

    def __init__(
        self,
        design: Design,
        log_prior: Float[Array, "*item class"],
        encoder: Float[Array, "coder class label"],
        decoder: Float[Array, "coder class label"],
    ) -> None:
        self.encoder = encoder
        super().__init__(design, log_prior[..., None], jax.nn.log_softmax(decoder)[:, :, None])

    @property
    def scores(self) -> str:
        return f"{LOSS}, the autoencoder's lower bound"

    @property
    def parameters(self) -> list[jax.Array]:
        return [*super().parameters, self.encoder]

    def log_prob(self, value: Int[Array, " labels"]) -> Float[Array, " item"]:
        """Each item's expected reconstruction, summed over the classes, less its KL term."""
        log_code = self.log_joint(value)
        bound = jnp.exp(log_code) * (super().log_joint(value) - log_code)
        return bound.sum(axis=1) * self.design.weight

    def log_joint(self, value: Int[Array, " labels"]) -> Float[Array, "item class"]:
        """The encoder's log probability of each class. The prior is the layer's bias."""
        table = jnp.swapaxes(self.encoder, 1, 2).reshape(-1, self.design.classes)
        rows = self.design.coder * self.design.classes + value
        return jax.nn.log_softmax(self._log_prior()[..., 0] + sum_by_item(self.design, table, rows))
