"""A grid on which a standard normal is integrated out."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from alma_models.data import Annotations
from alma_models.errors import require_whole

REACH = 4.5  # standard deviations; 7 parts in a million lie beyond


class Grid(NamedTuple):
    nodes: np.ndarray
    log_weights: np.ndarray


def normal_grid(data: Annotations, nodes: int | None) -> Grid:
    """Evenly spaced nodes, by default as many as the best-labelled item needs.

    An item's labels narrow the integrand, somewhere along the line. Even spacing resolves such a
    peak wherever it is, with an error that falls faster than any power of the spacing;
    Gauss-Hermite spends most of its nodes far out in the tails.
    """
    if nodes is None:
        narrowest = (1 + data.labels_per_item().max() / 4) ** -0.5
        nodes = 1 + math.ceil(2 * REACH / (1.5 * narrowest))
    require_whole("nodes", nodes, 3)
    points = np.linspace(-REACH, REACH, nodes)
    return Grid(points, log_softmax(-(points**2) / 2))
