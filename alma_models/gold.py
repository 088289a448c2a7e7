"""`score`: a result against gold, for any kind of data."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from alma_models.data.base import Data
from alma_models.errors import AlmaError, require_options
from alma_models.kinds.base import Kind
from alma_models.kinds.registry import KINDS, kind_of


def score(
    result: Any, data: Data | pd.Series | Mapping[Any, Any] | None = None, **options: Any
) -> Any:
    """Score a fit, a prediction or a rule's consensus against gold.

    Parameters
    ----------
    result : Fit or Consensus
        Its items and classes are matched with those of the gold by name.
    data : annotations with gold, or the gold alone by item, optional
        For a fit, the default is what was fitted.
    **options
        For class labels, `against="votes"` scores against each item's shares of the vote.

    Returns
    -------
    Score, or the record of another kind
        Class labels get a `Score`, and each other kind the measures that are usual for it.

    Examples
    --------
    >>> import alma_models as alma
    >>> data = alma.simulate("dawid_skene", items=40, coders=5, priors={"accuracy": 0.8})
    >>> result = alma.score(alma.aggregate(data, "majority"), data)
    >>> result.items, result.accuracy > 0.7
    (40, True)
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
