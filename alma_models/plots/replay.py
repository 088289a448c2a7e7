"""The plot of a replay."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from alma_models.errors import AlmaError
from alma_models.plots import canvas

_COLUMNS = {"model", "strategy", "labels", "accuracy", "expected_accuracy"}


def replay(table: pd.DataFrame, *, expected: bool = False, ax: Axes | None = None) -> Axes:
    """Accuracy against the labels bought: the mean of the runs, in a band of two standard errors.

    `table` is what `replay` returns, or several of those joined by `pandas.concat`. With
    `expected`, or without gold, a dashed line shows the accuracy that the model expected.
    """
    if not isinstance(table, pd.DataFrame) or table.empty or not set(table) >= _COLUMNS:
        raise AlmaError("plots.replay needs the table that replay() returns.")
    ax, entries = canvas.axes(ax, 7, 4), []
    differing = [name for name in ("model", "strategy") if table[name].nunique() > 1]
    curves = table.groupby(differing or ["strategy"], sort=False)
    scored = table["accuracy"].notna().any()
    for (names, rows), colour in zip(curves, canvas.palette(curves.ngroups), strict=True):
        rounds = rows.groupby("labels")
        mean, error = rounds["accuracy"].mean(), 2 * rounds["accuracy"].sem()
        ax.fill_between(mean.index, mean - error, mean + error, color=colour, alpha=0.18, lw=0)
        line = ax.plot(mean, color=colour, marker="o", markersize=3)[0]
        name = ", ".join(map(canvas.plain, names))
        entries += [(line, name)] * bool(scored)
        if expected or not scored:
            line = ax.plot(rounds["expected_accuracy"].mean(), "--", color=colour, linewidth=1)[0]
            entries.append((line, f"{name}, expected"))
    ax.set(xlabel="Labels bought", ylabel="Accuracy" if scored else "Expected accuracy")
    ax.set_xlim(left=0)
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(axis="y", linewidth=0.4, alpha=0.5)
    canvas.legend(ax, entries)
    return ax
