"""A sparse Gaussian process, as a basis of functions whose weights are standard normal."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.linalg import solve_triangular
from scipy.spatial.distance import pdist

from alma_models.errors import AlmaError

JITTER = 1e-8
_FOR_MEDIAN, _FOR_CLUSTERS = 2000, 20_000  # rows, at most


class Kernel(NamedTuple):
    """Matérn 3/2, seen through inducing `points`, which are in units of the length scales."""

    centre: np.ndarray
    inverse_length: np.ndarray
    points: np.ndarray
    projection: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray, inducing: int, length_scale: Any) -> "Kernel":
        """The points are the rows themselves if they are few enough, and else k-means centres."""
        rows, rng = features.astype(float), np.random.default_rng(0)
        centre, varies = rows.mean(axis=0), np.ptp(rows, axis=0) > 0
        if not varies.any():
            raise AlmaError("The features are the same for all, so they say nothing. Give others.")
        inverse = varies / np.where(varies, rows.std(axis=0), 1)
        distinct = rng.permutation(np.unique(rows, axis=0)) - centre
        inverse /= np.median(pdist(distinct[:_FOR_MEDIAN] * inverse)) * length_scale
        points = distinct[: max(_FOR_CLUSTERS, inducing)] * inverse
        if len(points) > inducing:
            with warnings.catch_warnings(action="ignore"):  # an empty cluster keeps its place
                points = kmeans2(points, points[:inducing], minit="matrix")[0]
        root = np.linalg.cholesky(matern(points, points) + JITTER * np.eye(len(points)))
        return cls(centre, inverse, points, solve_triangular(root, np.eye(len(root)), lower=True).T)

    def basis(self, features: np.ndarray) -> np.ndarray:
        """Rows x functions. Its product with its transpose is the covariance that they capture."""
        return matern(self._scaled(features), self.points) @ self.projection

    def covariance(self, features: np.ndarray) -> np.ndarray:
        """Of the exact process."""
        return matern(*[self._scaled(features)] * 2)

    def rotated(self, information: np.ndarray) -> tuple["Kernel", np.ndarray]:
        """With functions that the data tell apart independently, and what they say of each."""
        rng, size = np.random.default_rng(0), len(information)
        # No two eigenvalues are then equal and no sign is free, so any machine finds the same.
        nudge = 1e-6 * information.diagonal().max() * np.linspace(0, 1, size)
        values, vectors = np.linalg.eigh(information + np.diag(nudge))
        vectors = vectors * np.sign(rng.standard_normal(size) @ vectors)
        return self._replace(projection=self.projection @ vectors), values.clip(0)

    def _scaled(self, features: np.ndarray) -> np.ndarray:
        return (features - self.centre) * self.inverse_length


def matern(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    squares = np.square(rows).sum(1)[:, None] + np.square(columns).sum(1) - 2 * rows @ columns.T
    distance = np.sqrt(3 * squares.clip(0))
    return (1 + distance) * np.exp(-distance)


def missed(basis: np.ndarray) -> np.ndarray:
    """Each row's share of the process's variance that the inducing points do not capture."""
    return (1 - np.square(basis).sum(axis=1)).clip(0)
