"""Putting communities or subtypes, which have no natural order, into the same one in every draw."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from alma_models.inference.binding import BoundModel
from alma_models.inference.posterior import Arrays
from alma_models.inference.structure import dimensions

ROUNDS = 10


def aligned(bound: BoundModel, draws: Arrays) -> Arrays:
    """(chain, draw, ...) draws, with the model's unordered dimension matched up, largest first.

    The first site that has this dimension holds its shares. If all such sites also go by class,
    each class is matched on its own.
    """
    unordered, dims = bound.model.unordered, dimensions(bound.model, bound.structure)
    sites = [site.name for site in bound.structure.latent if unordered in dims[site.name]]
    if not sites:
        return draws
    by_class = all("true_class" in dims[site] for site in sites)
    result = draws | {site: np.array(draws[site]) for site in sites}

    def view(site: str) -> np.ndarray:
        """(class, chain, draw, component, ...)"""
        axis = 2 + dims[site].index(unordered)
        if not by_class:
            return np.moveaxis(result[site], axis, 2)[None]
        return np.moveaxis(result[site], [2 + dims[site].index("true_class"), axis], [0, 3])

    for parts in zip(*map(view, sites), strict=True):
        chains, length, components = parts[0].shape[:3]
        features = [part.reshape(chains * length, components, -1) for part in parts]
        order = _matching(np.concatenate(features, axis=-1)).reshape(chains, length, components)
        for part in parts:
            part[:] = part[np.arange(chains)[:, None, None], np.arange(length)[:, None], order]
    return result


def _matching(features: np.ndarray) -> np.ndarray:
    """Each draw's order, by clustering in which a draw gives each cluster one of its components
    (Celeux 1998). The clusters have their own variances, so that a vague one matches any stray."""
    draws = np.arange(len(features))[:, None]
    floor = 1e-3 * features.var(axis=(0, 1)) + 1e-12
    centre, variance = features[-1], np.broadcast_to(floor, features.shape[1:])
    order = np.empty(0, int)
    for _ in range(ROUNDS):
        cost = features**2 @ (1 / variance).T - 2 * features @ (centre / variance).T
        previous, order = order, np.array([linear_sum_assignment(each.T)[1] for each in cost])
        matched = features[draws, order]
        centre, variance = matched.mean(axis=0), matched.var(axis=0) + floor
        if np.array_equal(order, previous):
            break
    return order[:, np.argsort(-centre[:, 0], kind="stable")]
