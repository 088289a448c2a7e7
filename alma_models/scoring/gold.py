"""`score`: a result against gold, for any kind of data."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from alma_models.data import Data
from alma_models.errors import AlmaError, require_options
from alma_models.kinds import for_kind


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
    if isinstance(data, Data):
        kind = data.kind
    elif isinstance(data, pd.Series | Mapping):
        kind = "ratings" if getattr(result, "probabilities", None) is None else "classes"
    else:
        raise AlmaError("score needs annotations that have gold: score(result, data).")
    method = for_kind("scoring.kinds", kind, "score").score
    require_options("score", options, method)
    return method(result, data, **options)
