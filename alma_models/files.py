"""Where the package keeps files, and how it writes them."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import platformdirs

from alma_models.errors import AlmaError

StrPath = str | os.PathLike[str]

_FORMULA = re.compile(
    r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]"
)  # also as East Asian keyboards type them
# csv quotes a cell for the characters that end its rows. A bare CR would start a row, unquoted.
_ROW_END = "\r\ue000\n"
_SIGNED_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def cache_folder() -> Path:
    """The home of downloads and compiled programs."""
    return Path(os.environ.get("ALMA_CACHE_DIR") or platformdirs.user_cache_dir("alma-models"))


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` if the block succeeds, and vanishes if not."""
    target = Path(path).expanduser()
    temporary = target.parent / f".{target.name}.{uuid.uuid4().hex[:8]}.part"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise AlmaError(
            f"Cannot write {target}: {error.strerror or error}. Choose another place."
        ) from error


def write_csv(table: pd.DataFrame, path: StrPath) -> None:
    Path(path).write_text(csv_text(table), encoding="utf-8", newline="")


def csv_text(table: pd.DataFrame) -> str:
    """A table and its index, such that a spreadsheet takes none of its text for a formula."""
    flat = table.reset_index(allow_duplicates=True)
    if list(flat).count("label") == 1 and flat["label"].dtype == object:
        flat["label"] = flat["label"].map(_joined)
    for position, dtype in enumerate(flat.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            flat.isetitem(position, flat.iloc[:, position].map(_inert))
    header = [_inert(name) for name in flat.columns]
    written = flat.to_csv(index=False, header=header, lineterminator=_ROW_END)
    return str(written).replace(_ROW_END, "\n")


def _inert(cell: object) -> object:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell):
        return "'" + cell
    return cell


def _joined(label: object) -> object:
    """A set of classes, as it is read."""
    return "|".join(map(str, label)) if isinstance(label, tuple) else label
