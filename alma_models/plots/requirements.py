"""Refusing a plot of something that a fit does not have."""

import pandas as pd

from alma_models.data import Annotations
from alma_models.errors import AlmaError
from alma_models.results.record import Fit, require_fit
from alma_models.text import either


def require_coders(fit: Fit, plot: str) -> None:
    """Refuse vote counts."""
    require_fit(fit, f"plots.{plot}")
    if fit.data.anonymous:
        raise AlmaError("These data name no coders. For vote counts, see plots.confusion.")


def class_tables(fit: Fit, plot: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The confusion matrices and the prevalence."""
    require_fit(fit, f"plots.{plot}")
    if fit.confusion is None or fit.prevalence is None or not isinstance(fit.data, Annotations):
        raise AlmaError(f"plots.{plot} is for labels that are classes, not for {fit.data.kind}.")
    return fit.confusion, fit.prevalence


def optional_table(fit: Fit, name: str, offered_by: tuple[str, ...]) -> pd.DataFrame:
    """One of the tables that only some models have."""
    require_fit(fit, f"plots.{name}")
    table = getattr(fit, name)
    if table is None:
        raise AlmaError(f"{fit.model_name} has no {name} to plot. Fit {either(offered_by)}.")
    return table
