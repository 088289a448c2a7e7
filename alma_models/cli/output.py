"""What commands print and write."""

import os
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from alma_models.data import Consensus, Data
from alma_models.data.consensus import tables_in
from alma_models.data.mentions import Mentions
from alma_models.errors import AlmaError, warn
from alma_models.exporting import write_conll
from alma_models.files import csv_text, replacing, write_csv
from alma_models.scoring import score
from alma_models.text import printable

if TYPE_CHECKING:
    from alma_models.results.record import Fit

Writers = Mapping[str, Callable[[Path], None]]


def require_writable(folder: Path | None) -> None:
    """Find out before a long fit, and not after it."""
    if folder is None:
        return
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise AlmaError(f"Cannot write into {folder}. Give --out a folder that you can write to.")


def tables_of(result: "Consensus | Fit", data: Any) -> dict[str, Callable[[Path], None]]:
    """The writers of the three tables that every result has, and of any that its model adds."""
    tables = {k: t for k, t in tables_in(result).items() if k not in ("confusion", "prevalence")}
    writers: dict[str, Callable[[Path], None]] = {
        f"{name}.csv": partial(write_csv, table) for name, table in tables.items()
    }
    if "spans" in tables or (isinstance(data, Mentions) and data.places is not None):
        writers["labels.conll"] = partial(write_conll, result, data=data)
    return writers


def write_all(folder: Path, writers: Writers) -> None:
    """No file is replaced until all have been written."""
    with ExitStack() as stack:
        for name, write in writers.items():
            write(stack.enter_context(replacing(folder / name)))
    print(printable(f"Wrote {', '.join(writers)} to {folder}"), file=sys.stderr)


def print_csv(table: pd.DataFrame) -> None:
    lines = csv_text(table).removesuffix("\n").split("\n")
    print("\n".join(map(printable, lines) if sys.stdout.isatty() else lines))


def score_line(result: "Consensus | Fit", data: Data) -> str:
    """The score against gold, or nothing if there is none."""
    try:
        return f"{score(result, data)}\n" if len(getattr(data, "gold", ())) else ""
    except AlmaError as error:
        warn(str(error))
        return ""


def deliver(result: Consensus, data: Data, folder: Path | None) -> None:
    """The labels as CSV on stdout, or a summary there and the tables in a folder."""
    if folder is None:
        print_csv(result.labels)
        print(score_line(result, data), end="", file=sys.stderr)
    else:
        write_all(folder, tables_of(result, data))
        print(f"{result}\n{score_line(result, data)}", end="")
