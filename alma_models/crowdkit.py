"""crowd-kit's aggregators, under its names, for its table of `task`, `worker` and `label`.

Replace `from crowdkit.aggregation import DawidSkene` by `from alma_models.crowdkit import
DawidSkene`. The results are then posterior means, and `result_` holds all the rest.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import pandas as pd

import alma_models as alma
from alma_models.errors import require_choice

__all__ = ["GLAD", "MACE", "BestLabels", "DawidSkene", "MajorityVote", "OneCoinDawidSkene"]

_SETTINGS = ("inference", "priors", "seed")
# These steer crowd-kit's optimisers. A posterior has no use for them.
_IGNORED = (
    *("n_iter", "tol", "initial_error_strategy", "silent", "m_step_max_iter", "m_step_tol"),
    *("n_restarts", "method", "smoothing", "default_noise", "random_state", "verbose"),
)


class _Aggregator:
    """An estimator in the style of scikit-learn.

    Parameters
    ----------
    n_iter, tol, ...
        crowd-kit's settings for its optimisers are accepted and ignored.
    inference : str
        The `method` of `alma_models.fit`.
    priors : mapping, optional
    seed : int

    Attributes
    ----------
    labels_ : pandas.Series
    probas_ : pandas.DataFrame
    skills_ : pandas.Series
        Each worker's accuracy.
    errors_, priors_ : pandas.DataFrame, pandas.Series
        For models, the confusion matrices, by worker and label given, and the prevalence.
    result_ : Fit or Consensus
    """

    _model: ClassVar[str]

    def __init__(
        self,
        n_iter: int | None = None,
        tol: float | None = None,
        *,
        inference: str = "auto",
        priors: Mapping[str, Any] | None = None,
        seed: int = 0,
        **ignored: Any,
    ) -> None:
        self.inference, self.priors, self.seed = inference, priors, seed
        self.set_params(**ignored)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _SETTINGS}

    def set_params(self, **settings: Any) -> Self:
        for name, value in settings.items():
            if name not in _IGNORED:
                require_choice(f"setting of {type(self).__name__}", name, _SETTINGS)
                setattr(self, name, value)
        return self

    def fit(self, data: pd.DataFrame, true_labels: pd.Series | None = None) -> Self:
        """`true_labels`, by task, are answers to condition on."""
        roles = {"item": "task", "coder": "worker", "label": "label"}
        table = data[[name for name in roles.values() if name in data]]
        read = alma.read(table, **roles, known=true_labels, kind="classes")
        result = self.result_ = self._aggregate(read)
        self.labels_ = result.labels["label"].rename("agg_label").rename_axis("task")
        self.probas_ = result.probabilities.rename_axis(index="task", columns="label")
        if "accuracy" in result.coders:
            skills = result.coders["accuracy"]
        else:
            rows = read.to_frame()
            agrees = rows["label"] == self.labels_.to_numpy()[read.codes.item]
            skills = agrees.groupby(rows["coder"]).mean()
        self.skills_ = skills.rename("skill").rename_axis("worker")
        if getattr(result, "confusion", None) is not None:
            self.errors_ = result.confusion.stack().unstack(1).rename_axis(["worker", "label"])
            self.priors_ = result.prevalence["prevalence"].rename_axis("label")
        return self

    def fit_predict(self, data: pd.DataFrame, true_labels: pd.Series | None = None) -> pd.Series:
        """The likeliest label of each task."""
        return self.fit(data, true_labels).labels_

    def fit_predict_proba(
        self, data: pd.DataFrame, true_labels: pd.Series | None = None
    ) -> pd.DataFrame:
        """Tasks x labels of probabilities."""
        return self.fit(data, true_labels).probas_

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({settings})"

    def _aggregate(self, data: Any) -> Any:
        return alma.fit(
            data, self._model, method=self.inference, priors=self.priors, seed=self.seed
        )


class DawidSkene(_Aggregator):
    """The model `dawid_skene`."""

    _model = "dawid_skene"


class OneCoinDawidSkene(_Aggregator):
    """The model `one_coin`."""

    _model = "one_coin"


class GLAD(_Aggregator):
    """The model `glad`."""

    _model = "glad"


class MACE(_Aggregator):
    """The model `mace`."""

    _model = "mace"


class MajorityVote(_Aggregator):
    """The rule `majority`. It does not weigh votes by given skills."""

    def _aggregate(self, data: Any) -> Any:
        return alma.aggregate(data, "majority")


class BestLabels(_Aggregator):
    """What `alma_models.aggregate` gives: the best labels, with calibrated probabilities."""

    def _aggregate(self, data: Any) -> Any:
        return alma.aggregate(data)
