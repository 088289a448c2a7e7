"""Cutting the data into blocks of items, all of one shape.

Blocks serve three ends: they bound working memory, they are the minibatches of `svi`, and they
are dealt out to devices as shards.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from alma_models.data import NO_ANSWER, Annotations
from alma_models.inference.patterns import find_patterns, rows_of
from alma_models.likelihoods import Design

BLOCK_CELLS = 2_000_000  # labels x classes: a block's gathered emissions then stay near the cache


class Block(NamedTuple):
    """What a model is called with."""

    design: Design
    labels: Any


class Kept(NamedTuple):
    """What remains when a fold is held out. Shapes stay as they are, so folds share a program."""

    items: np.ndarray | None = None  # how many of each item's count
    labels: np.ndarray | None = None  # 1 or 0 for each label


@dataclass(frozen=True)
class Layout:
    """The data as blocks, and the way back.

    Attributes
    ----------
    blocks : Block
        Every array has two leading axes: the shard, and the block within it.
    slot : array
        Where each item's pattern is among all blocks' items, padding included.
    """

    blocks: Block
    slot: np.ndarray

    def to_items(self, per_slot: np.ndarray) -> np.ndarray:
        """From (shard, block, item in the block, ...) to (item, ...)."""
        return per_slot.reshape(-1, *per_slot.shape[3:])[self.slot]

    def to_slots(self, per_item: np.ndarray, padding: int) -> np.ndarray:
        """The reverse of `to_items`. One of its items stands for each pattern."""
        per_slot = np.full(self.blocks.design.known.shape, padding, per_item.dtype)
        per_slot.reshape(-1)[self.slot] = per_item
        return per_slot


def lay_out(
    data: Annotations,
    *,
    exchangeable: bool,
    shards: int = 1,
    merge_below: float = 0.95,
    block_cells: int = BLOCK_CELLS,
    batch_size: int | None = None,
    kept: Kept | None = None,
) -> Layout:
    """Arrange the data for a model.

    Parameters
    ----------
    exchangeable : bool
        If not, the items stay as they are, in one block.
    merge_below : float
        Identical items, and identical repeats, are merged if at most this share of them remains.
    batch_size : int, optional
        Shuffle the items, and put about this many in a step's blocks.
    """
    item, coder, label, _, known, counts = data.codes
    sizes = data.labels_per_item()
    pattern = chosen = np.arange(len(sizes))
    mask = np.broadcast_to(np.float32(1), item.shape)
    if kept and kept.labels is not None:
        mask, merge_below = kept.labels.astype(np.float32), 0
    if exchangeable and merge_below:
        patterns, first = find_patterns(data)
        if len(first) <= merge_below * len(sizes):
            pattern, chosen = patterns, first
    if batch_size:
        order = np.random.default_rng(0).permutation(len(chosen))
        pattern, chosen = np.argsort(order)[pattern], chosen[order]
    if batch_size or len(chosen) < len(sizes):
        rows = rows_of(chosen, sizes)
        item = np.repeat(np.arange(len(chosen), dtype=np.int32), sizes[chosen])
        coder, label, mask, known = coder[rows], label[rows], mask[rows], known[chosen]
    weight = np.bincount(pattern, counts if kept is None or kept.items is None else kept.items)

    fresh = np.ones(len(item), bool)
    fresh[1:] = (item[1:] != item[:-1]) | (coder[1:] != coder[:-1]) | (label[1:] != label[:-1])
    if exchangeable and fresh.mean() <= merge_below:
        mask = np.diff(np.flatnonzero(fresh), append=len(item)).astype(np.float32)
        item, coder, label = item[fresh], coder[fresh], label[fresh]

    if batch_size:
        per_shard = math.ceil(len(known) / batch_size)
    else:
        cells = len(item) * len(data.classes)
        per_shard = math.ceil(cells / block_cells / shards) if exchangeable else 1
    # Blocks get equal numbers of labels, since labels are what costs.
    cuts = np.linspace(0, len(item), shards * per_shard + 1).astype(int)[1:-1]
    item_edges = np.concatenate([[0], item[cuts], [len(known)]]).astype(np.int32)
    label_edges = np.searchsorted(item, item_edges)
    items, labels = int(np.diff(item_edges).max()), int(np.diff(label_edges).max())

    def cut(values: np.ndarray, edges: np.ndarray, padding: float) -> np.ndarray:
        result = np.full((len(edges) - 1, np.diff(edges).max()), padding, values.dtype)
        for row, start, stop in zip(result, edges, edges[1:], strict=False):
            row[: stop - start] = values[start:stop]
        return result.reshape(shards, per_shard, -1)

    within = cut(item, label_edges, len(known) + items)
    within -= item_edges[:-1].reshape(shards, per_shard, 1)
    design = Design(
        item=np.minimum(within, items - 1, out=within),
        coder=cut(coder, label_edges, 0),
        mask=cut(mask, label_edges, 0),
        weight=cut(weight, item_edges, 0),
        known=cut(known, item_edges, NO_ANSWER),
        items=items,
        coders=len(data.coders),
        classes=len(data.classes),
        labels=labels,
        grouped=bool(len(chosen) < len(sizes) or (counts > 1).any()),
    )
    occupied = cut(np.ones(len(known), bool), item_edges, False)
    return Layout(Block(design, cut(label, label_edges, 0)), np.flatnonzero(occupied)[pattern])
