"""Ratings, as `RatingDesign`s."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from alma_models.data import Annotations, Codes
from alma_models.data.ratings import Ratings
from alma_models.errors import AlmaError
from alma_models.inference import layout
from alma_models.inference.layout import Block, Layout
from alma_models.likelihoods import Design
from alma_models.likelihoods.ratings import RatingDesign

LEAST_NOISE = 0.01  # of a standard score, where coders do not round


def whole(data: Ratings) -> Block:
    numbered = _numbered(data)
    return _filled(data, Block(Design.of(numbered), numbered.codes.label))


def lay_out(data: Ratings, **arrangement: Any) -> Layout:
    """As for class labels, but with nothing merged."""
    if not np.ptp(data.codes.label):
        raise AlmaError(
            "Every rating is the same number, so there is nothing to infer. Check the label column."
        )
    arrangement.update(merge_below=0, most_lanes=1)
    laid = layout.lay_out(_numbered(data), **arrangement)
    return replace(laid, blocks=_filled(data, laid.blocks))


def _numbered(data: Ratings) -> Annotations:
    """With its own position in the place of each label, and of each known answer."""
    item, coder, label, _, known = data.codes
    own = np.where(np.isnan(known), -1, np.arange(len(known)))
    once = np.ones(len(known), np.int64)
    codes = Codes(item, coder, np.arange(len(label), dtype=np.int32), own, own, once, 0 * once)
    return Annotations(
        items=data.items,
        coders=data.coders,
        classes=pd.RangeIndex(4),  # so that a block holds as much work as one of class labels
        codes=codes,
        features=data.features,
    )


def _filled(data: Ratings, numbered: Block) -> Block:
    """With the numbers put back."""
    assert data.ruler is not None
    design, (centre, unit, step, _) = numbered.design, data.ruler
    shared = "item", "coder", "mask", "weight", "items", "coders", "labels", "features"
    blocks = design.weight.shape[:-1]
    filled = RatingDesign(
        **{name: getattr(design, name) for name in shared},
        known=np.where(design.known < 0, 0, data.codes.known[design.known]),
        is_known=design.known >= 0,
        centre=np.full(blocks, centre),
        unit=np.full(blocks, unit),
        rounding=np.full(blocks, max(step / np.sqrt(12), LEAST_NOISE)),
        anchored=not np.isnan(data.codes.known).all(),
    )
    return Block(filled, data.codes.label[numbered.labels])
