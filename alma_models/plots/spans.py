"""A sequence, with each coder's spans and the consensus."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from alma_models.data.names import as_index, id_text, locate
from alma_models.data.sequences import Sequences
from alma_models.data.span_tables import coder_spans
from alma_models.data.tags import spans_in
from alma_models.errors import AlmaError
from alma_models.plots import canvas
from alma_models.plots.canvas import plain
from alma_models.text import listed

MOST_TOKENS = 40


def spans(
    result: Any,
    sequence: Hashable | None = None,
    data: Sequences | None = None,
    *,
    start: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """Each coder's spans in one sequence, under the consensus with its probabilities and any gold.

    Parameters
    ----------
    result : Fit or Consensus
        It must be of sequences.
    sequence : optional
        The default is the one that is most in doubt, among those that fit whole.
    data : Sequences, optional
        For a fit, the default is what was fitted.
    start : int
        This many tokens are skipped, and the next 40 are shown.
    ax : Axes, optional
        By default a new figure is made.

    Returns
    -------
    Axes
        The plot is on these.

    Examples
    --------
    >>> import alma_models as alma
    >>> import pandas as pd
    >>> table = pd.DataFrame({"sequence": 0, "position": [0, 1], "token": ["in", "Oslo"]})
    >>> data = alma.read(table.assign(ann=["O", "B-LOC"], bob=["O", "B-LOC"]))
    >>> ax = alma.plots.spans(alma.aggregate(data, "majority"), data=data)
    """
    data = getattr(result, "data", None) if data is None else data
    if getattr(result, "spans", None) is None or not isinstance(data, Sequences):
        raise AlmaError("plots.spans needs a fit of sequences, or a consensus and its data.")
    index = _chosen(result, data, sequence)
    name, (first, stop) = data.sequences[index], data.item_edges[index : index + 2]
    if not 0 <= start < stop - first:
        raise AlmaError(f"The sequence has {stop - first} tokens, so start= cannot be {start}.")
    window = np.arange(first + start, min(stop, first + start + MOST_TOKENS))
    words = [plain(token) for token in data.tokens.iloc[window]]
    edges = np.append(0, np.cumsum([len(word) + 1.6 for word in words]))
    rows = _rows(result, data, name, window)

    ax = canvas.axes(ax, 2.6 + 0.075 * edges[-1], 0.9 + 0.3 * len(rows))
    colours = dict(zip(data.types, canvas.palette(len(data.types)), strict=True))
    for row, (_, marked) in enumerate(rows):
        ax.axhline(row, color=canvas.GREY, linewidth=0.4, alpha=0.5, zorder=0)
        for begin, end, kind, note in marked:
            left, right = edges[np.clip([begin - window[0], end - window[0]], 0, len(window))]
            if right > left:
                colour = colours.get(kind, canvas.GREY)
                ax.barh(row, right - left - 0.5, 0.66, left + 0.25, color=colour)
                ax.text(
                    (left + right) / 2, row, note, ha="center", va="center", color="white", size=7
                )
    canvas.name_rows(ax, [title for title, _ in rows])
    ax.set_xticks((edges[:-1] + edges[1:]) / 2, words, family="monospace", fontsize=8)
    ax.tick_params(axis="x", length=0, labeltop=True, labelbottom=False)
    ax.spines[:].set_visible(False)
    ax.set(xlim=(0, edges[-1]), xlabel=f"Sequence {plain(name)}")
    shown = {kind for _, marked in rows for _, _, kind, _ in marked}
    if keys := [(Patch(color=c), plain(k or "span")) for k, c in colours.items() if k in shown]:
        canvas.legend(ax, keys)
    return ax


def _chosen(result: Any, data: Sequences, sequence: Hashable | None) -> int:
    if sequence is None:
        confidence = result.labels["confidence"].to_numpy()[locate(data.items, result.labels.index)]
        doubt = np.add.reduceat(1 - confidence, data.item_edges[:-1])
        return int((doubt / np.where(np.diff(data.item_edges) > MOST_TOKENS, 1e9, 1)).argmax())
    if (index := locate(as_index([sequence]), data.sequences)[0]) < 0:
        raise AlmaError(
            f"There is no sequence {listed([sequence])}. They are {listed(data.sequences)}."
        )
    return int(index)


def _rows(result: Any, data: Sequences, name: Hashable, window: np.ndarray) -> list[Any]:
    """Each row's title, and its spans as their first token, the one after, a type and a note."""
    table = result.spans[result.spans["chosen"]].reset_index()
    table = table[table["sequence"].map(id_text) == id_text(name)]
    first = [data.items.get_loc((name, place)) for place in table["start"]]
    stop = np.array([data.items.get_loc((name, place - 1)) for place in table["end"]]) + 1
    notes = [f"{p:.2f}".removeprefix("0") if p < 0.995 else "1" for p in table["probability"]]
    rows = [("consensus", list(zip(first, stop, table["label"], notes, strict=True)))]

    def within(found: Any, wanted: Any = True) -> list[Any]:
        seen = wanted & (found.stop > window[0]) & (found.start <= window[-1])
        return [
            (a, b, data.types[t], "") for a, b, t in zip(*(c[seen] for c in found), strict=True)
        ]

    if (data.codes.gold[window] >= 0).all():
        rows.append(("gold", within(spans_in(data.codes.gold, data.opens))))
    marked, label = coder_spans(data)
    for coder in np.unique(data.codes.coder[np.isin(data.codes.item, window)]):
        own = within(marked, data.codes.coder[label] == coder)
        rows.append((f"coder {plain(data.coders[coder])}", own))
    return rows
