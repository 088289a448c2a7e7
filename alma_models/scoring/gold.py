"""`score`: a result against gold, for any kind of data."""

from typing import Any

from alma_models.data import Data
from alma_models.errors import AlmaError
from alma_models.kinds import for_kind


def score(result: Any, data: Data | None = None) -> Any:
    """Score a fit, a prediction or a rule's consensus against the gold of `data`.

    Items and classes are matched by name. For a fit, `data` defaults to what was fitted. Class
    labels get a `Score`, and each other kind a record of the measures that are usual for it.
    """
    data = getattr(result, "data", None) if data is None else data
    if not isinstance(data, Data):
        raise AlmaError("score needs annotations that have gold: score(result, data).")
    return for_kind("scoring.kinds", data.kind, "score").score(result, data)
