"""Who labelled what, as a model sees it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field

import jax
import numpy as np
import numpyro

from alma_models.data.annotations import Annotations
from alma_models.errors import require_choice
from alma_models.likelihoods.features import FeatureRows

Vector = jax.Array | np.ndarray
_STATIC = {"static": True}


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Design:
    """Who labelled what, without the labels. A pytree whose sizes are static.

    A model's function is given one. Each parameter is also an attribute.

    Parameters
    ----------
    item, coder : array, an entry per label
        Positions.
    mask : array, an entry per label
        How many times the label counts: 0 for padding, and more than 1 for merged repeats.
    weight : array, an entry per item
        How many times the item counts: 0 if it is held out, and more than 1 for a pattern.
    known : array, an entry per item
        Its true class, or -1.
    group : array, an entry per item
        Its group's position.
    items, coders, classes, labels, groups : int
        The sizes. Items without groups are all in one.
    counted : bool
        Whether any weight can exceed 1.
    lanes : int
        The labels are this many runs of equal length, in which the same place holds the same item.
    features : FeatureRows or None
        A row per item, for a model that takes features.

    Examples
    --------
    >>> import pandas as pd
    >>> import alma_models as alma
    >>> votes = pd.DataFrame({"item": list("aab"), "coder": list("uvu"), "label": list("xxy")})
    >>> design = alma.Design.of(alma.read(votes))
    >>> design.items, design.coders, design.classes, design.labels
    (2, 2, 2, 3)
    >>> design.item.tolist(), design.coder.tolist()
    ([0, 0, 1], [0, 1, 0])
    """

    item: Vector
    coder: Vector
    mask: Vector
    weight: Vector
    known: Vector
    group: Vector
    items: int = field(metadata=_STATIC)
    coders: int = field(metadata=_STATIC)
    classes: int = field(metadata=_STATIC)
    labels: int = field(metadata=_STATIC)
    groups: int = field(metadata=_STATIC)
    counted: bool = field(metadata=_STATIC)
    lanes: int = field(default=1, metadata=_STATIC)
    features: FeatureRows | None = None

    @classmethod
    def of(cls, data: Annotations) -> "Design":
        """The design of `data`, in the order of `data.to_frame()`."""
        codes = data.codes
        return cls(
            item=codes.item,
            coder=codes.coder,
            mask=np.ones(len(codes.item), np.float32),
            weight=codes.counts.astype(float),
            known=codes.known,
            group=codes.group,
            items=len(data.items),
            coders=len(data.coders),
            classes=len(data.classes),
            labels=len(codes.item),
            groups=max(len(data.groups), 1),
            counted=bool((codes.counts > 1).any()),
            features=FeatureRows.of(data.features),
        )

    def plates(self, *names: str, **own: int) -> AbstractContextManager[None]:
        """Nested plates, outermost first: any of `item`, `coder`, `true_class` and `group`,
        then the model's `own`, given with their sizes."""
        return nested_plates(self._plate_sizes(), names, own)

    def _plate_sizes(self) -> dict[str, int]:
        sizes = {"item": self.items, "coder": self.coders, "true_class": self.classes}
        return sizes | {"group": self.groups}


@contextmanager
def nested_plates(
    sizes: Mapping[str, int], names: Sequence[str], own: Mapping[str, int]
) -> Iterator[None]:
    """The named plates of a design, then a model's own."""
    for name in names:
        require_choice("plate", name, sizes)
    nested = {name: sizes[name] for name in names} | dict(own)
    with ExitStack() as stack:
        for dim, (name, size) in enumerate(nested.items(), start=-len(nested)):
            stack.enter_context(numpyro.plate(name, size, dim=dim))
        yield
