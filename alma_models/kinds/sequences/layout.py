"""Sequences, as `ChainDesign`s."""

import heapq
from dataclasses import fields, replace
from typing import Any

import jax
import numpy as np

from alma_models.data.sequences import Sequences
from alma_models.inference import layout as blocks
from alma_models.inference.layout import Block, Layout
from alma_models.likelihoods.chain_design import ChainDesign
from alma_models.likelihoods.design import Design


def whole(data: Sequences) -> Block:
    """In the order of `data.to_frame()`."""
    one = jax.tree.map(lambda array: array[None, None], Block(Design.of(data), data.codes.label))
    layout = Layout(one, np.arange(len(data.items)), np.arange(len(data)))
    # Untagged text needs the one masked label that `lay_out` pads it with.
    layout = _chained(data, layout) if len(data) else lay_out(data, exchangeable=False)
    return jax.tree.map(lambda array: array[0, 0], layout.blocks)


def lay_out(data: Sequences, *, batch_size: int | None = None, **arrangement: Any) -> Layout:
    """As for class labels, with no sequence cut. `batch_size` counts tokens."""
    arrangement |= {"whole_observations": True, "track_labels": True, "batch_size": batch_size}
    return _chained(data, blocks.lay_out(data, **arrangement))


def _chained(data: Sequences, layout: Layout) -> Layout:
    design, labels = layout.blocks
    leading, place = labels.shape[:2], layout.label_slot
    assert place is not None

    def by_label(values: np.ndarray, padding: int) -> np.ndarray:
        result = np.full(labels.shape, padding, np.int32)
        result.reshape(-1)[place] = values
        return result

    order, starts = data.by_coder
    run = np.empty(len(order), np.int64)
    run[order] = starts.cumsum() - 1
    block_of_run = place[order[starts]] // max(design.labels, 1)
    runs = np.bincount(block_of_run, minlength=1)
    rank = (
        np.argsort(np.argsort(block_of_run, kind="stable")) - (runs.cumsum() - runs)[block_of_run]
    )

    opens = layout.to_slots(data.opens, True)
    grid, cell = _tracks(opens.reshape(-1, design.items))
    chained = ChainDesign(
        **{entry.name: getattr(design, entry.name) for entry in fields(design)},
        opens=opens,
        earlier=by_label(np.where(data.earlier < 0, -1, place[data.earlier] % design.labels), -1),
        text={name: layout.to_slots(facet.codes, 0) for name, facet in data.facets.items()},
        grid=grid.reshape(*leading, *grid.shape[1:]),
        cell=cell.reshape(opens.shape),
        run=by_label(rank[run], 0),
        facets=tuple((name, len(facet.names)) for name, facet in data.facets.items()),
        runs=max(int(runs.max()), 1),
    )
    return replace(layout, blocks=Block(chained, labels))


def _tracks(opens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Blocks x steps x tracks of items, and each item's cell. There are as many tracks as the
    longest sequence leaves room for, and each sequence, longest first, joins the shortest."""
    count, items = opens.shape
    lengths = [np.diff(np.flatnonzero(row), append=items) for row in opens]
    tracks = items // max(int(length.max()) for length in lengths)
    cell = np.empty(opens.shape, np.int32)
    for block, length in enumerate(lengths):
        ends, first = [(0, track) for track in range(tracks)], np.empty(len(length), np.int64)
        for sequence in np.argsort(-length, kind="stable").tolist():
            step, track = ends[0]
            heapq.heapreplace(ends, (step + int(length[sequence]), track))
            first[sequence] = step * tracks + track
        position = np.arange(items) - (length.cumsum() - length).repeat(length)
        cell[block] = first.repeat(length) + position * tracks
    grid = np.full((count, (cell.max() // tracks + 1) * tracks), items, np.int32)
    np.put_along_axis(grid, cell, np.arange(items, dtype=np.int32), axis=1)
    return grid.reshape(count, -1, tracks), cell
