"""The items' features, as a model sees them."""

from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np

from alma_models.data.features import Features


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class FeatureRows:
    """A row for each item of a design, dense or sparse. Multiply it by weights with `@`.

    `position` says where each item is in the data, whichever block it has been put into.
    """

    values: jax.Array | np.ndarray
    columns: jax.Array | np.ndarray | None
    width: int = field(metadata={"static": True})
    position: jax.Array | np.ndarray | None = None

    @classmethod
    def of(cls, features: Features | None) -> "FeatureRows | None":
        if features is None:
            return None
        position = np.arange(len(features.values), dtype=np.int32)
        return cls(features.values, features.columns, len(features.names), position)

    def dense(self) -> jax.Array:
        """Items x features."""
        values = jnp.asarray(self.values)
        if self.columns is None:
            return values
        table = jnp.zeros((len(values), self.width), values.dtype)
        return table.at[jnp.arange(len(values))[:, None], self.columns].add(values)

    def __matmul__(self, weights: jax.Array) -> jax.Array:
        if self.columns is None:
            return jnp.matmul(self.values, weights, precision="highest")
        used = jnp.asarray(weights)[self.columns]
        return jnp.einsum("ie,ie...->i...", self.values, used, precision="highest")
