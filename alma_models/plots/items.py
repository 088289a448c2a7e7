"""Plots of items."""

import numpy as np
from matplotlib.axes import Axes

from alma_models.models import remedies
from alma_models.plots import canvas
from alma_models.plots.requirements import optional_table
from alma_models.results.record import Fit

_MOST_POINTS = 20_000
_JITTER = 0.012


def difficulty(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """Each item's difficulty against the share of its votes that went to its inferred label.

    Points are spread a little sideways so that equal shares can be seen. Of more than 20,000 items,
    a random sample is shown.
    """
    table = optional_table(
        fit, "difficulty", remedies.DIFFICULTY + remedies.DIFFICULTY_WITHOUT_CODERS
    )
    data, rng = fit.data, np.random.default_rng(0)
    table, sizes = table.reindex(data.items), data.labels_per_item()
    shown = rng.permutation(np.flatnonzero(sizes))[:_MOST_POINTS]
    inferred = data.classes.get_indexer(table["label"].iloc[shown])
    share = data.votes()[shown, inferred] / sizes[shown]

    ax = canvas.axes(ax, 6.5, 4.2)
    points = ax.scatter(
        share + rng.uniform(-_JITTER, _JITTER, len(shown)),
        table["difficulty"].iloc[shown],
        s=np.clip(10_000 / len(shown), 3, 25),
        c=table["confidence"].iloc[shown],
        cmap="viridis_r",
        vmin=1 / len(data.classes),
        vmax=1,
        alpha=0.7,
        linewidth=0,
    )
    ax.figure.colorbar(points, ax=ax, label="Confidence in the label")
    ax.set(xlabel="Share of the votes for the inferred label", ylabel="Difficulty")
    return ax
