"""What `predict` is asked of a fit of choices: some items, and perhaps pairs of them."""

from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from alma_models.data import Data
from alma_models.data.choices import NOTHING, Choices
from alma_models.data.comparisons import Comparisons
from alma_models.data.features import Features
from alma_models.errors import AlmaError
from alma_models.models import remedies
from alma_models.readers.features import features_for, read_features, require_finite
from alma_models.readers.files.sheets import read_delimited
from alma_models.readers.kinds import comparisons_choices as choices
from alma_models.readers.kinds.comparisons import has_pairs, pair_columns
from alma_models.results.record import Fit
from alma_models.text import counted, either


class Question(NamedTuple):
    """`pairs` and `coder` are positions in `items` and `coders`; a coder of -1 is nobody."""

    items: pd.Index
    features: Features | None
    coders: pd.Index
    pairs: np.ndarray | None = None
    coder: np.ndarray | None = None
    coder_features: Features | None = None


def question(fit: Fit, data: Any, features: Any, coder_features: Any) -> Question:
    """From data of the fit's kind, a table of pairs, or features alone."""
    if isinstance(data, str | PathLike):
        data = data if str(data).endswith(".npy") else read_delimited(Path(data).expanduser())
    if isinstance(data, Data):
        asked = _of_record(data)
    elif isinstance(data, pd.DataFrame) and has_pairs(data):
        asked = _of_table(data)
    elif data is None and features is None:
        return Question(fit.data.items, None, fit.data.coders[:0])
    elif fit.model and fit.model.features and (data is None or features is None):
        names, rows = read_features(features if data is None else data)
        names = (pd.RangeIndex(len(rows.values)) if names is None else names).rename("item")
        return Question(names, require_finite(rows, names, "item"), fit.data.coders[:0])
    else:
        raise AlmaError(
            "predict takes a table with the columns first and second, and perhaps coder. "
            "Features alone suit only a model that learns from them, such as "
            f"{either(remedies.UNSEEN_ITEMS)}."
        )
    if features is not None:
        asked = asked._replace(features=features_for(asked.items, features, "item", []))
    if coder_features is not None:
        asked = asked._replace(
            coder_features=features_for(asked.coders, coder_features, "coder", [])
        )
    return asked


def _of_record(data: Data) -> Question:
    if not isinstance(data, Choices):
        raise AlmaError(f"This fit ranks items, and these data are {data.kind}. Give it pairs.")
    coders = data.coders[:0] if data.anonymous else data.coders
    if not isinstance(data, Comparisons):
        return Question(data.items, data.features, coders[:0])
    coder = np.full(len(data), NOTHING) if data.anonymous else data.codes.coder
    return Question(data.items, data.features, coders, data.codes.shown, coder, data.coder_features)


def _of_table(table: pd.DataFrame) -> Question:
    pairs, items = choices.code_items(table, pair_columns(table))
    if not len(pairs):
        raise AlmaError("The table has no rows. Give predict at least one pair.")
    if gaps := int((pairs == NOTHING).any(axis=1).sum()):
        raise AlmaError(f"An item is missing in {counted(gaps, 'row')}. Fill or remove those rows.")
    coder, coders = choices.code_coders(table, None)
    if coders is None:
        coder, coders = coder + NOTHING, pd.Index([])
    return Question(items, None, coders.rename("coder"), pairs, coder)
