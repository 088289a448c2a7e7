"""The items' features, as a model sees them."""

from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np

from alma_models.data.features import Features


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class FeatureRows:
    """A row for each item of a design, dense or sparse. Multiply it by weights with `@`."""

    values: jax.Array | np.ndarray
    columns: jax.Array | np.ndarray | None
    width: int = field(metadata={"static": True})

    @classmethod
    def of(cls, features: Features | None) -> "FeatureRows | None":
        if features is None:
            return None
        return cls(features.values, features.columns, len(features.names))

    def __matmul__(self, weights: jax.Array) -> jax.Array:
        if self.columns is None:
            return jnp.matmul(self.values, weights, precision="highest")
        return jnp.einsum("ie,ie...->i...", self.values, jnp.asarray(weights)[self.columns])
