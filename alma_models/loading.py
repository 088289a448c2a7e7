"""Public data sets: found or downloaded, checked against their sums, and read."""

import hashlib
import os
import tomllib
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np
import pandas as pd

from alma_models.data.annotations import Annotations
from alma_models.data.best_worst import BestWorst
from alma_models.data.comparisons import Comparisons
from alma_models.data.label_sets import LabelSets
from alma_models.data.mentions import Mentions
from alma_models.data.ratings import Ratings
from alma_models.data.sequences import Sequences
from alma_models.errors import AlmaError, require_choice, warn
from alma_models.files import cache_folder
from alma_models.kinds.registry import KINDS
from alma_models.readers.files.sheets import read_delimited
from alma_models.reading import read


def datasets() -> pd.DataFrame:
    """The sets that `load` knows, with each one's citation, licence, address and checksum.

    Returns
    -------
    DataFrame
        By name, the columns `about`, `citation`, `licence`, `url` and `sha256`.

    Examples
    --------
    >>> import alma_models as alma
    >>> alma.datasets().loc["rte", "about"]
    'Textual entailment: 800 items, 164 coders, 2 classes, gold'
    """
    rows = {
        name: {key: entry[key] for key in ("about", "citation", "licence")}
        | {key: entry["labels"][key] for key in ("url", "sha256")}
        for name, entry in _catalogue().items()
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("name")


@overload
def load(name: str, *, kind: Literal["classes"], **options: Any) -> Annotations: ...
@overload
def load(name: str, *, kind: Literal["label_sets"], **options: Any) -> LabelSets: ...
@overload
def load(name: str, *, kind: Literal["sequences"], **options: Any) -> Sequences: ...
@overload
def load(name: str, *, kind: Literal["mentions"], **options: Any) -> Mentions: ...
@overload
def load(name: str, *, kind: Literal["comparisons"], **options: Any) -> Comparisons: ...
@overload
def load(name: str, *, kind: Literal["best_worst"], **options: Any) -> BestWorst: ...
@overload
def load(name: str, *, kind: Literal["ratings"], **options: Any) -> Ratings: ...
@overload
def load(name: str, **options: Any) -> Any: ...
def load(name: str, **options: Any) -> Any:
    """A public data set, with its gold if it has any.

    The files come from the folder named by `ALMA_DATA_DIR` if they are there, and otherwise are
    downloaded once into the cache.

    Parameters
    ----------
    name : str
        One of `datasets()`.
    **options
        Passed to `read`, such as `known` or `repeats`. "ner" also takes `part`, which is
        "validation" or "test".

    Returns
    -------
    Annotations, or the record of another kind
        Its `source` has the citation and the licence.

    Examples
    --------
    >>> import alma_models as alma
    >>> "rte" in alma.datasets().index
    True
    >>> print(alma.load("rte"))  # doctest: +SKIP
    8,000 labels of 800 items by 164 coders, in 2 classes
    """
    catalogue = _catalogue()
    require_choice("data set", name, catalogue)
    entry = catalogue[name]
    defaults = dict(entry.get("options", {}))
    if "gold" in entry:
        defaults["gold"] = read_delimited(_fetch(**entry["gold"])).set_index("item")["truth"]
    path = _fetch(**entry["labels"])
    notices: list[str] = []
    source = np.load(path) if path.suffix == ".npy" else path
    for archives in (kind.traits.archives for kind in KINDS.values()):
        if name in archives:
            source = archives[name](path, notices, options.pop("part", None))
    for notice in notices:
        warn(notice)
    data = read(source, **(defaults | options))
    data = replace(data, notices=(*notices, *data.notices))
    return replace(data, source=f"{name}. {entry['citation']} Licence: {entry['licence']}.")


def places_of(name: str) -> list[Path]:
    """Where `load` looks for this data set's files."""
    entry = _catalogue()[name]
    folders = filter(None, (os.environ.get("ALMA_DATA_DIR"), str(cache_folder() / "data")))
    return [Path(f, entry[k]["path"]) for f in folders for k in ("labels", "gold") if k in entry]


def _catalogue() -> dict[str, Any]:
    return tomllib.loads((files("alma_models.readers") / "public.toml").read_text(encoding="utf-8"))


def _fetch(path: str, url: str, sha256: str) -> Path:
    folder = os.environ.get("ALMA_DATA_DIR")
    if folder and (local := Path(folder, path)).is_file():
        if hashlib.sha256(local.read_bytes()).hexdigest() != sha256:
            raise AlmaError(
                f"{local} is not the published file: its checksum differs. "
                f"Replace it from {url}, or open it with read()."
            )
        return local

    import pooch

    target = cache_folder() / "data" / path
    try:
        return Path(pooch.retrieve(url, f"sha256:{sha256}", target.name, target.parent))
    except (OSError, ValueError) as error:
        cause = "its checksum differs" if "hash" in str(error).lower() else type(error).__name__
        raise AlmaError(
            f"Could not download {url} ({cause}). Try again with a connection, "
            f"or save the file as {path} in a folder and set ALMA_DATA_DIR to that folder."
        ) from error
