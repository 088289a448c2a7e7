"""Putting users' names and counts into messages."""

from collections.abc import Iterable, Sequence

import pandas as pd


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """`3 items`, `1 item`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Iterable[object], most: int = 5) -> str:
    """The first few names, quoted, and how many more there are."""
    names = list(names)
    shown = ", ".join(repr(str(name)[:60]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def correlations(**named: float) -> str:
    """`Pearson 0.912, Kendall 0.750`. None is defined if either side has only one value."""
    shown = [f"{name} {value:.3f}" for name, value in named.items() if pd.notna(value)]
    return ", ".join(shown) or "no correlation is defined"


def printable(text: object) -> str:
    """`text` with its control characters spelt out, so that it cannot drive a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(text))


def table_text(table: pd.DataFrame) -> str:
    """A table for the terminal."""
    safe = table.map(lambda cell: printable(cell) if isinstance(cell, str) else cell)
    safe = safe.rename(index=printable, columns=printable)
    safe.index.names = [name and printable(name) for name in table.index.names]
    return safe.to_string(float_format="{:.3f}".format)


def either(names: Sequence[str]) -> str:
    """As in "a, b or c"."""
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def as_cell(text: object) -> str:
    """One field of a file whose columns are parted by spaces."""
    return "_".join(str(text).split()) or "_"
