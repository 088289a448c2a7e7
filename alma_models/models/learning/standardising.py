"""Standardised features, which stay sparse if they were."""

from dataclasses import replace
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from alma_models.data.features import Features
from alma_models.errors import require_choice
from alma_models.likelihoods.dropout import dropout
from alma_models.likelihoods.features import FeatureRows

WAYS = ("auto", "each", "together", "none")
LEAST_ZEROS = 0.25  # of the values, for `auto` to take them for counts or activations
MOST_RATIO = 20  # of the largest feature's size to a typical one's, if they share a unit


class Scaling(NamedTuple):
    """A standardised feature is `(value - centre) * factor`."""

    centre: np.ndarray
    factor: np.ndarray

    @classmethod
    def of(cls, features: Features, way: str) -> "Scaling":
        """From the items of the fit. A feature that is constant among them gets the factor 0."""
        require_choice("way to standardise", way, WAYS)
        mean, variance, used = (features.trained_on or features).moments()
        if way == "none":
            return cls(0 * mean, np.ones_like(mean))
        varies = variance > (1e-7 * mean) ** 2
        if varies.any() and way != "each":
            size = np.sqrt((variance + mean**2)[varies] / used[varies])  # where it is not 0
            alike = size.max() <= MOST_RATIO * np.median(size)
            # On a scale of its own, a rare word would weigh as much as a common one.
            if way == "together" or (alike and used[varies].mean() <= 1 - LEAST_ZEROS):
                variance = variance[varies].mean()
        return cls(mean, varies / np.sqrt(np.where(varies, variance, 1)))

    def dense(self, rows: FeatureRows) -> Array:
        """Items x features."""
        return (rows.dense() - self.centre) * self.factor

    def times(self, rows: FeatureRows, weights: Array, rate: Array | None = None) -> Array:
        """The standardised rows @ `weights`, with dropout of features at this `rate`."""

        def thinned(values: Array) -> Array:
            return values if rate is None else dropout(values, rate)

        if rows.columns is None:
            return replace(rows, values=thinned(self.dense(rows))) @ weights
        scaled = thinned(rows.values * jnp.asarray(self.factor)[rows.columns])
        offset = jnp.matmul(self.centre * self.factor, weights, precision="highest")
        return replace(rows, values=scaled) @ weights - offset
