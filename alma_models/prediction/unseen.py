"""Draws for items and coders that a fit of choices has not seen."""

from collections.abc import Callable
from typing import Any

import numpy as np

from alma_models.errors import AlmaError
from alma_models.inference.posterior import Arrays
from alma_models.models.preferences.kernel import missed

MOST_JOINT = 2000  # new items whose covariance is kept in full

Noise = Callable[..., np.ndarray]  # standard normals of a shape


def without_features(draws: Arrays, priors: Any, items: int, noise: Noise) -> Arrays:
    """New items are like any other before it is compared."""
    spread = _draws_of("spread", draws, priors)
    return {"utility": spread * noise((len(spread), items))}


def from_features(draws: Arrays, priors: Any, features: np.ndarray, noise: Noise) -> Arrays:
    """The `utility` of new items, and their `factor` or `offset` if coders have tastes."""
    process = priors.process
    if not np.allclose(process.basis @ draws["weight"][0], draws["trend"][0], atol=0.01):
        raise AlmaError(
            "This fit's inducing points cannot be rebuilt with the libraries installed here. "
            "Fit it again."
        )
    basis = process.kernel.basis(features)
    beyond, own = noise((2, len(draws["weight"]), len(basis)))
    if len(basis) <= MOST_JOINT:
        covariance = process.kernel.covariance(features) - basis @ basis.T
        beyond = beyond @ np.linalg.cholesky(covariance + 1e-6 * np.eye(len(basis))).T
    else:
        beyond *= np.sqrt(missed(basis))
    utility = draws["weight"] @ basis.T - draws["level"][:, None]
    utility += _draws_of("spread", draws, priors) * beyond
    utility += _draws_of("own_spread", draws, priors) * own
    tastes: Arrays = {
        name: basis @ draws["taste"] for name in ("factor", "offset") if name in draws
    }
    return {"utility": utility, **tastes}


def loadings(draws: Arrays, priors: Any, features: np.ndarray, noise: Noise) -> np.ndarray:
    """Draws x new coders x factors, from the coders' features."""
    basis, explained = (
        priors.tastes.coders.kernel.basis(features),
        draws["explained"][:, None, None],
    )
    expected = (
        np.sqrt(explained) * (basis @ draws["coder_weight"]) - draws["loading_level"][:, None]
    )
    rest = np.sqrt(1 - explained * (1 - missed(basis))[:, None])
    return expected + rest * noise(expected.shape)


def _draws_of(name: str, draws: Arrays, priors: Any) -> np.ndarray:
    """A column, whether the spread was learnt or fixed."""
    return np.broadcast_to(draws.get(name, getattr(priors, name)), len(draws["utility"]))[:, None]
