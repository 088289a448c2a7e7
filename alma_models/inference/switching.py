"""Noticing when a chain has swapped the meanings of classes."""

import numpy as np
from scipy.optimize import linear_sum_assignment

LEAST_ITEMS = 2  # classes that hold fewer items than this change places by chance


def swapped_classes(
    probabilities: np.ndarray, reference: np.ndarray, weight: np.ndarray
) -> list[int]:
    """The classes that match another class of `reference` clearly better than their own.

    Both tables are items x classes. Only closed cycles count, such as x for y and y for x: a rare
    class that merely resembles a common one has not changed places with it.
    """
    overlap = (probabilities * weight[:, None]).T @ reference
    # Relative to chance, so that a class which takes most of the votes does not match everything.
    excess = overlap - np.outer(overlap.sum(axis=1), overlap.sum(axis=0)) / overlap.sum().clip(1)
    nearest = excess.argmax(axis=1)
    gain = excess.max(axis=1) - excess.diagonal()
    swapped = []
    for start in range(len(nearest)):
        cycle = [start]
        while nearest[cycle[-1]] not in cycle:
            cycle.append(int(nearest[cycle[-1]]))
        if len(cycle) > 1 and nearest[cycle[-1]] == start and gain[cycle].sum() >= LEAST_ITEMS:
            swapped.append(start)
    return swapped


def matching_order(
    probabilities: np.ndarray, reference: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """The order of the columns that matches `reference` best, if clearly better than their own."""
    overlap = (reference * weight[:, None]).T @ probabilities
    return linear_sum_assignment(overlap + np.eye(len(overlap)) * LEAST_ITEMS / 2, True)[1]


def nearest_chain(by_chain: np.ndarray, votes: np.ndarray, weight: np.ndarray) -> int:
    """The chain whose classes agree most with the vote."""
    return int(np.einsum("nic,ic->n", by_chain, vote_shares(votes) * weight[:, None]).argmax())


def flipped_chains(by_chain: np.ndarray, reference: int, weight: np.ndarray) -> list[int]:
    """The chains whose classes are permuted against those of one of them."""
    return [
        chain
        for chain, probabilities in enumerate(by_chain)
        if chain != reference and swapped_classes(probabilities, by_chain[reference], weight)
    ]


def vote_shares(votes: np.ndarray) -> np.ndarray:
    return votes / votes.sum(axis=1, keepdims=True).clip(1)
