"""Utilities that are a Gaussian process over the items' features."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import jax.numpy as jnp
import numpy as np
import numpyro
from jax import Array
from scipy.sparse import diags_array
from scipy.sparse.csgraph import laplacian

from alma_models.data.choices import Choices
from alma_models.errors import AlmaError, require_whole
from alma_models.likelihoods.choices import Probit
from alma_models.models.preferences import utilities
from alma_models.models.preferences.habits import HabitPriors, habit_priors
from alma_models.models.preferences.kernel import Kernel, missed
from alma_models.models.preferences.utilities import item_geometry, sample_spread, stated
from alma_models.models.preferences.whitening import Geometry, sample_normal

INDUCING = 500
USUAL_OWN_SPREAD = 0.3
DIMS = utilities.DIMS | {"trend": ["item"], "weight": ["basis"], "weight_whitened": ["basis"]}


class Process(NamedTuple):
    """The kernel, its basis at each item, and what the data will say of each function's weight."""

    kernel: Kernel
    basis: np.ndarray
    missed: np.ndarray
    information: np.ndarray


class Priors(NamedTuple):
    process: Process
    geometry: Geometry
    spread: np.ndarray | None
    own_spread: np.ndarray | None
    habits: HabitPriors
    tastes: Any = None


_processes: WeakKeyDictionary[Choices, tuple[Any, Process]] = WeakKeyDictionary()


def process_priors(
    data: Choices,
    *,
    inducing: int = INDUCING,
    length_scale: float | list[float] = 1.0,
    spread: float | None = None,
    own_spread: float | None = None,
    reliability: bool = False,
    position_bias: bool = False,
) -> Priors:
    """inducing : the most inducing points. With as many as there are items, the process is exact.
    length_scale : for all features or for each, as a multiple of the median distance between
        items, once each feature has been standardised. Smaller ones matter more.
    spread : the process's standard deviation. By default it is learnt, from Gamma(2, 4/3).
    own_spread : that of the part of a utility that features do not explain. By default it is
        learnt, from Gamma(2, 20/3).
    reliability, position_bias : as for `bradley_terry`.
    """
    require_whole("inducing", inducing, 1)
    habits = habit_priors(data, Probit.information, reliability, position_bias)
    spreads = stated("spread", spread), stated("own_spread", own_spread)
    settings = inducing, length_scale
    if data not in _processes or _processes[data][0] != settings:
        _processes[data] = settings, _process(data, *settings)
    return Priors(_processes[data][1], item_geometry(data, Probit.information), *spreads, habits)


def sample_consensus(priors: Priors, lean: Array | None = None) -> Array:
    """The process at each item, and a part of its own, less their mean over the items.

    What the inducing points miss joins an item's own part, so that no variance is lost. `lean`
    is added to the process's weights afterwards.
    """
    process = priors.process
    spread = sample_spread("spread", priors.spread, 1.5)
    own_spread = sample_spread("own_spread", priors.own_spread, USUAL_OWN_SPREAD)
    weight = sample_normal("weight", Geometry.independent(process.information), spread)
    trend = evaluated(process, weight)
    rest = jnp.sqrt(own_spread**2 + spread**2 * process.missed)
    utility = sample_normal("utility", priors.geometry, rest, trend)
    if lean is not None:
        added = evaluated(process, lean)
        weight, trend, utility = weight + lean, trend + added, utility + added
    numpyro.deterministic("weight", weight)
    numpyro.deterministic("trend", trend)
    return numpyro.deterministic(
        "utility", utility - numpyro.deterministic("level", utility.mean())
    )


def evaluated(process: Process, weights: Array) -> Array:
    return jnp.matmul(process.basis, weights, precision="highest")


def _process(data: Choices, inducing: int, length_scale: Any) -> Process:
    assert data.features is not None
    features = data.features.dense()
    kernel = Kernel.of(
        features[data.labels_per("item") > 0], inducing, _lengths(length_scale, features.shape[1])
    )
    basis, meetings = kernel.basis(features), Probit.information * data.meetings()
    # However often an item is compared, its own part hides the process.
    hidden = diags_array((1 + meetings.sum(axis=1) * (USUAL_OWN_SPREAD**2 + missed(basis))) ** -0.5)
    kernel, information = kernel.rotated(basis.T @ (laplacian(hidden @ meetings @ hidden) @ basis))
    basis = kernel.basis(features)
    return Process(kernel, basis, missed(basis), information)


def _lengths(given: Any, features: int) -> np.ndarray:
    try:
        lengths = np.broadcast_to(np.asarray(given, float), features)
    except (TypeError, ValueError):
        lengths = np.zeros(1)
    if not (lengths > 0).all():
        raise AlmaError(
            f"length_scale must be a number above 0, or one for each of the {features:,} features."
        )
    return lengths
