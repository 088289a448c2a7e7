"""What models see of a token: its word, its shape and its affixes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

SHAPES = ["lower", "Capital", "CAPITALS", "digits", "other"]
COMMON = 8  # a rarer word would only echo its own few tags, and its shape says more


class Facet(NamedTuple):
    """Each token's position among `names`."""

    codes: np.ndarray
    names: pd.Index


def facets(
    vocabulary: pd.Index, word: np.ndarray, opens: np.ndarray, frequency: np.ndarray
) -> dict[str, Facet]:
    """Each facet of the tokens, given how often every entry of the vocabulary has been seen."""
    # A capital says less at the start of a sequence.
    shape = np.array([_shape(token) for token in vocabulary])[word] + len(SHAPES) * opens
    shapes = [*SHAPES, *(f"{name} first" for name in SHAPES)]

    def facet(part: Callable[[str], str], least: int) -> Facet:
        """Rare values give way to the token's shape."""
        codes, names = pd.factorize(np.array([part(token) for token in vocabulary], object), True)
        common = np.bincount(codes, frequency) >= least
        own = (len(shapes) + common.cumsum() - 1)[codes][word]
        return Facet(
            np.where(common[codes][word], own, shape).astype(np.int32),
            pd.Index([*(f"(rare, {name})" for name in shapes), *names[common]]),
        )

    return {
        "word": facet(str, COMMON),
        "shape": Facet(shape.astype(np.int32), pd.Index(shapes)),
        "lowercase": facet(str.casefold, 2),
        "prefix": facet(lambda token: token[:3].casefold(), 2),
        "suffix": facet(lambda token: token[-3:].casefold(), 2),
    }


def _shape(token: str) -> int:
    if any(map(str.isdigit, token)):
        return SHAPES.index("digits")
    if token[:1].isupper():
        return SHAPES.index("CAPITALS" if token.isupper() and len(token) > 1 else "Capital")
    return SHAPES.index("lower" if token[:1].isalpha() else "other")
