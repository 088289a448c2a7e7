"""`Fit`: what fitting returns."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import pandas as pd

from alma_models.data import Data
from alma_models.errors import AlmaError
from alma_models.files import StrPath
from alma_models.inference.binding import BoundModel
from alma_models.inference.posterior import Posterior
from alma_models.inference.types import Run
from alma_models.models import Model
from alma_models.results import summary


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit:
    """A fitted model. What can be done with one is a function: `diagnose`, `loo`, `predict`...

    The tables are described here for class labels; the manual's page on each other kind gives its
    columns. A table that does not apply is None.

    Attributes
    ----------
    labels : pandas.DataFrame
        By item: the likeliest `label`, its probability as `confidence`, and `tie`, true where
        another class is within .05 of it.
    probabilities : pandas.DataFrame
        Items x classes, averaged over the posterior.
    coders : pandas.DataFrame
        By coder: `labels` given, `accuracy`, `bias`, `bias_towards`, `flags`, and the accuracy on
        each class, such as `accuracy[yes]`. Columns with `_low` and `_high` bound 90% intervals.
    confusion : pandas.DataFrame
        By coder and true class: the mean probability of each label.
    prevalence : pandas.DataFrame
        By class: its share of the items, with its interval.
    prevalence_by_group : pandas.DataFrame or None
        The same by group and class, if the items have groups.
    difficulty : pandas.DataFrame or None
        For models of difficulty, by item, hardest first: `difficulty`, `difficulty_sd`, `label`
        and `confidence`.
    communities : pandas.DataFrame or None
        For models of communities, largest first: `share`, the expected number of `coders`, and
        accuracies as in `coders`, which gains a column `community`.
    membership : pandas.DataFrame or None
        For those models, coders x communities of probabilities.
    spans : pandas.DataFrame or None
        For sequences, each likely span with its `probability`.
    data : Data
        What was fitted.
    model : Model or None
        None for a reopened fit of a model that is not the package's own.
    model_name : str
    run : Run
        The method, its settings, its checks and any problems.
    """

    labels: pd.DataFrame
    probabilities: pd.DataFrame | None = None
    coders: pd.DataFrame
    confusion: pd.DataFrame | None = None
    prevalence: pd.DataFrame | None = None
    prevalence_by_group: pd.DataFrame | None = None
    difficulty: pd.DataFrame | None = None
    communities: pd.DataFrame | None = None
    membership: pd.DataFrame | None = None
    spans: pd.DataFrame | None = None
    data: Any
    model: Model | None
    model_name: str
    run: Run
    _posterior: Posterior
    _settings: dict[str, Any] = field(default_factory=dict)  # kept for when `model` is None

    @property
    def method(self) -> str:
        """The method that ran, which for `auto` is the one that it chose."""
        return self.run.method

    @cached_property
    def idata(self) -> Any:
        """The posterior for the installed ArviZ, with the log likelihood by item if it is small
        enough; `to_arviz` gives the choice."""
        return self.to_arviz()

    def to_arviz(self, log_likelihood: bool | None = None, unit: str = "item") -> Any:
        """An `InferenceData` for ArviZ 0.x, or a `DataTree` for ArviZ 1.x.

        Parameters
        ----------
        log_likelihood : bool, optional
            Whether to include it. By default, yes if it takes at most 500 MB.
        unit : {"item", "label"}
            What `arviz.loo` is to leave out.
        """
        from alma_models.results.arviz_adapter import to_arviz

        return to_arviz(self, log_likelihood, unit)

    def save(self, path: StrPath) -> None:
        """Write a netCDF file for `open_fit`. An existing file is replaced only by a whole one."""
        from alma_models.results.storage import save_fit

        save_fit(self, path)

    def __repr__(self) -> str:
        return summary.as_text(self)

    def _repr_html_(self) -> str:
        return summary.as_html(self)

    def __getstate__(self) -> dict[str, Any]:
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    def _bound(self, data: Data | None = None) -> BoundModel:
        if self.model is None:
            raise AlmaError(
                f"This needs the code of the model {self.model_name}, which a saved fit does not "
                f"hold. Open it with open_fit(path, model={self.model_name})."
            )
        return BoundModel.of(self.model, self.data if data is None else data)


def require_fit(value: object, needed_by: str) -> None:
    """Refuse anything else, such as a rule's consensus, which has no posterior."""
    if not isinstance(value, Fit):
        raise AlmaError(
            f"{needed_by} needs what fit() or open_fit() returns, not a {type(value).__name__}."
        )
