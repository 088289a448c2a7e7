"""Refusing a plot of something that a fit does not have."""

import pandas as pd

from alma_models.errors import AlmaError
from alma_models.results.record import Fit, require_fit


def require_coders(fit: Fit, plot: str) -> None:
    """Refuse vote counts."""
    require_fit(fit, f"plots.{plot}")
    if fit.data.anonymous:
        raise AlmaError("Vote counts name no coders. See how all of them err with plots.confusion.")


def optional_table(fit: Fit, name: str, offered_by: str) -> pd.DataFrame:
    """One of the tables that only some models have."""
    require_fit(fit, f"plots.{name}")
    table = getattr(fit, name)
    if table is None:
        raise AlmaError(f"{fit.model_name} has no {name} to plot. Fit {offered_by}.")
    return table
