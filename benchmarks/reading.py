"""Reading a large CSV file, against `pandas.read_csv` of the same file."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import alma_models as alma
from benchmarks.measuring import Row, afresh, peak_gigabytes, timed

REPEATS = 3


def reading(rows: int = 10_000_000) -> Iterator[Row]:
    """pandas reads numbers quickest. Hashes have no pattern, so they are the slowest to sort."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "labels.csv")
        for ids in ("numbers", "names", "hashes"):
            write_labels(path, rows, ids)
            runs = [(afresh(_ours, path), afresh(_pandas, path)) for _ in range(REPEATS)]
            (seconds, memory), (peer, peer_memory) = np.median(runs, axis=0)
            yield Row(
                f"Read {rows:,} rows of CSV, with {ids} for ids",
                f"{seconds:.1f} s, {memory:.2f} GB",
                f"read_csv of pandas {pd.__version__}: {peer:.1f} s, {peer_memory:.2f} GB",
                f"{seconds / peer:.1f} times as long",
            )


def write_labels(path: Path, rows: int, ids: str) -> None:
    """Simulated: five labels an item, from 10,000 coders, in no order."""
    rng = np.random.default_rng(0)
    columns = {
        "item": rng.permutation(rows) // 5,
        "coder": rng.integers(10_000, size=rows),
        "label": rng.integers(5, size=rows),
    }
    if ids == "names":
        columns = {role: f"{role}_" + pd.Series(c).astype("str") for role, c in columns.items()}
    if ids == "hashes":
        for role in ("item", "coder"):
            names = [
                f"{n:016x}" for n in rng.integers(2**63, size=columns[role].max() + 1).tolist()
            ]
            columns[role] = pa.array(names).take(columns[role])
    with path.open("wb") as file:
        file.write(b"item,coder,label\n")
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        pyarrow.csv.write_csv(pa.table(columns), file, options)


def _ours(path: Path) -> tuple[float, float]:
    read = alma.read  # its imports are not timed, as pandas' are not
    return timed(read, path)[0], peak_gigabytes()


def _pandas(path: Path) -> tuple[float, float]:
    return timed(pd.read_csv, path)[0], peak_gigabytes()
