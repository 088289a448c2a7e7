"""`score`: a result against gold, for any kind of data."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from alma_models.data import Data
from alma_models.errors import AlmaError, require_options
from alma_models.kinds.base import Kind
from alma_models.kinds.registry import KINDS, kind_of


def score(
    result: Any, data: Data | pd.Series | Mapping[Any, Any] | None = None, **options: Any
) -> Any:
    """Score a fit, a prediction or a rule's consensus against gold.

    Items and classes are matched by name. Class labels get a `Score`, and each other kind a record
    of the measures that are usual for it.

    Parameters
    ----------
    result : Fit or Consensus
    data : annotations with gold, or the gold alone by item, optional
        For a fit, by default what was fitted.
    **options
        For class labels, `against="votes"` scores against each item's shares of the vote.
    """
    data = getattr(result, "data", None) if data is None else data
    kind: Kind[Any]
    if isinstance(data, Data):
        kind = kind_of(data)
    elif isinstance(data, pd.Series | Mapping):
        kind = next(kind for kind in KINDS.values() if kind.scores_alone(result))
    else:
        raise AlmaError("score needs annotations that have gold: score(result, data).")
    require_options("score", options, kind.score)
    return kind.score(result, data, **options)
