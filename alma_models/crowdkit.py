"""crowd-kit's aggregators, under its names, for its table of `task`, `worker` and `label`.

Replace `from crowdkit.aggregation import DawidSkene` by `from alma_models.crowdkit import
DawidSkene`. The results are then posterior means, and `result_` holds all the rest.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

import alma_models as alma
from alma_models.data.annotations import Annotations
from alma_models.data.consensus import ROUNDING, Consensus, answer_tables, labels_given
from alma_models.data.names import locate
from alma_models.errors import AlmaError, require_choice, warn
from alma_models.text import counted, listed

__all__ = ["GLAD", "MACE", "BestLabels", "DawidSkene", "MajorityVote", "OneCoinDawidSkene"]

_ROLES = {"item": "task", "coder": "worker", "label": "label"}
# These steer crowd-kit's optimisers. A posterior has no use for them.
_IGNORED = (
    *("n_iter", "tol", "initial_error_strategy", "silent", "m_step_max_iter", "m_step_tol"),
    *("n_restarts", "method", "smoothing", "default_noise", "verbose"),
)
_PRIORS = ("alpha", "beta", "labels_priors", "alphas_priors_mean", "betas_priors_mean")
_OF_MODELS = {"inference": "auto", "priors": None, "seed": 0}


class _Aggregator:
    """`fit` returns the estimator, with the attributes below. `fit_predict` returns its `labels_`,
    and `fit_predict_proba` its `probas_`.

    Parameters
    ----------
    n_iter, tol, *more, **settings
        crowd-kit's settings for its optimisers have no effect, and a warning says so.
    inference, priors, seed
        These are the `method`, `priors` and `seed` of `alma_models.fit`. crowd-kit's
        `random_state` sets the seed too.

    Attributes
    ----------
    labels_ : pandas.Series
        For each task that has a label.
    probas_ : pandas.DataFrame
    skills_ : pandas.Series
        Each worker's accuracy.
    errors_, priors_ : pandas.DataFrame, pandas.Series
        For models, the confusion matrices, by worker and label given, and the prevalence.
    loss_history_ : list
        Empty, since none of crowd-kit's losses is minimised.
    result_ : Fit or Consensus
        Where only one label is in use, it is the vote. Where none is, it is None.
    """

    result_: Any
    _model: ClassVar[str | None] = None
    _settings: ClassVar[tuple[str, ...]] = tuple(_OF_MODELS)
    _positions: ClassVar[tuple[str, ...]] = ("n_iter", "tol", "initial_error_strategy")

    def __init_subclass__(cls) -> None:
        """The shared sections join each estimator's own story and example."""
        if cls.__module__ == __name__ and cls.__doc__ and _Aggregator.__doc__:
            story, heading, example = inspect.cleandoc(cls.__doc__).partition("\n\nExamples\n")
            cls.__doc__ = f"{story}\n\n{inspect.cleandoc(_Aggregator.__doc__)}{heading}{example}"

    def __init__(
        self,
        n_iter: int | None = None,
        tol: float | None = None,
        *more: Any,
        inference: str = "auto",
        priors: Mapping[str, Any] | None = None,
        seed: int = 0,
        **settings: Any,
    ) -> None:
        if 2 + len(more) > len(self._positions):
            raise AlmaError(f"{type(self).__name__} got too many settings. Give them by name.")
        self.inference, self.priors, self.seed = inference, priors, seed
        self.n_iter, self.tol = None, None
        by_place = dict(zip(self._positions, (n_iter, tol, *more), strict=False))
        self.set_params(**by_place | settings)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._settings}

    def set_params(self, **settings: Any) -> Self:
        for name, value in settings.items():
            if name in _PRIORS and value is not None:
                raise AlmaError(
                    f"{name!r} sets a prior of crowd-kit's, and the priors here differ. "
                    "State them with priors=, as in priors={'accuracy': 0.8}."
                )
            if name not in (*_IGNORED, *_PRIORS, "random_state"):
                require_choice(f"setting of {type(self).__name__}", name, self._settings)
            setattr(self, name, value)
        if settings.get("random_state") is not None:
            self.seed = settings["random_state"]
        self._notice([name for name in _IGNORED if settings.get(name) is not None])
        return self

    def fit(
        self,
        data: pd.DataFrame,
        true_labels: pd.Series | None = None,
        initial_error: pd.DataFrame | None = None,
    ) -> Self:
        """`true_labels`, by task, are answers to condition on. `initial_error` has no effect."""
        self._notice(["initial_error"] * (initial_error is not None))
        return self._fit(data, true_labels, self._aggregate)

    def fit_predict(
        self,
        data: pd.DataFrame,
        true_labels: pd.Series | None = None,
        initial_error: pd.DataFrame | None = None,
    ) -> pd.Series:
        """The likeliest label of each task."""
        return self.fit(data, true_labels, initial_error).labels_

    def fit_predict_proba(
        self,
        data: pd.DataFrame,
        true_labels: pd.Series | None = None,
        initial_error: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """Tasks x labels of probabilities."""
        return self.fit(data, true_labels, initial_error).probas_

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({settings})"

    def _notice(self, idle: list[str]) -> None:
        if idle:
            warn(
                f"{type(self).__name__} has no use for {listed(idle, 12)}, which you can leave out."
            )

    def _aggregate(self, data: Annotations) -> Any:
        if len(data.classes) == 1:  # there is nothing to infer
            return alma.aggregate(data, "majority")
        if self._model is None:
            return alma.aggregate(data)
        return alma.fit(
            data, self._model, method=self.inference, priors=self.priors, seed=self.seed
        )

    def _fit(self, table: pd.DataFrame, answers: Any, aggregate: Callable[..., Any]) -> Self:
        if self._model is None:
            self._notice([k for k, usual in _OF_MODELS.items() if getattr(self, k) != usual])
        self.loss_history_: list[float] = []
        table = _labelled(table)
        if table.empty:
            self.result_, self.probas_, self.errors_ = None, pd.DataFrame(), pd.DataFrame()
            self.labels_, self.skills_, self.priors_ = (
                pd.Series(name=name, dtype=float) for name in ("agg_label", "skill", "prevalence")
            )
            return self

        data = _read(table, answers)
        result = self.result_ = aggregate(data)
        self.labels_ = result.labels["label"].rename("agg_label").rename_axis("task")
        self.probas_ = result.probabilities.rename_axis(index="task", columns="label")
        skills = result.coders.get("accuracy")
        skills = _agreement(data, self.labels_) if skills is None else skills
        self.skills_ = skills.rename("skill").rename_axis("worker")
        if self._model is not None:
            self._describe(data, table)
        return self

    def _describe(self, data: Annotations, table: pd.DataFrame) -> None:
        """Set the attributes that only a model has."""
        rows = pd.MultiIndex.from_product([data.coders, data.classes], names=["worker", "label"])
        size = len(data.classes)
        confusion, prevalence = np.ones(len(rows)), np.ones(1)
        if size > 1:
            confusion, prevalence = self.result_.confusion, self.result_.prevalence["prevalence"]
        errors = np.asarray(confusion).reshape(-1, size, size).swapaxes(1, 2).reshape(-1, size)
        self.errors_ = pd.DataFrame(errors, rows, data.classes.rename("true_class"))
        self.priors_ = pd.Series(
            np.asarray(prevalence), data.classes.rename("label"), name="prevalence"
        )

    def _mean(self, site: str, shape: tuple[int, ...]) -> np.ndarray:
        """Its posterior mean, or NaN where one label left nothing to fit."""
        if isinstance(self.result_, Consensus):
            return np.full(shape, np.nan)
        return self.result_._posterior.mean()[site]


class DawidSkene(_Aggregator):
    """The model `dawid_skene`.

    Examples
    --------
    >>> import alma_models as alma
    >>> data = alma.simulate("dawid_skene", items=40, coders=5, priors={"accuracy": 0.8})
    >>> table = data.to_frame().rename(columns={"item": "task", "coder": "worker"})
    >>> alma.crowdkit.DawidSkene().fit(table).errors_.shape
    (10, 2)
    """

    _model = "dawid_skene"


class OneCoinDawidSkene(_Aggregator):
    """The model `one_coin`.

    Examples
    --------
    >>> import alma_models as alma
    >>> data = alma.simulate("dawid_skene", items=40, coders=5, priors={"accuracy": 0.8})
    >>> table = data.to_frame().rename(columns={"item": "task", "coder": "worker"})
    >>> alma.crowdkit.OneCoinDawidSkene(inference="vb").fit_predict_proba(table).shape
    (40, 2)
    """

    _model = "one_coin"


class GLAD(_Aggregator):
    """The model `glad`. `alphas_` are the workers' abilities, and `betas_` minus the tasks'
    difficulties.

    Examples
    --------
    >>> import alma_models as alma
    >>> data = alma.simulate("dawid_skene", items=40, coders=5, priors={"accuracy": 0.8})
    >>> table = data.to_frame().rename(columns={"item": "task", "coder": "worker"})
    >>> alma.crowdkit.GLAD(inference="map").fit(table).alphas_.shape
    (5,)
    """

    _model = "glad"
    _positions = ("n_iter", "tol", "silent", *_PRIORS[2:], "m_step_max_iter", "m_step_tol")

    def _describe(self, data: Annotations, table: pd.DataFrame) -> None:
        super()._describe(data, table)
        ability = self._mean("ability", data.coders.shape)
        difficulty = self.result_.difficulty["difficulty"] if len(data.classes) > 1 else np.nan
        self.alphas_ = pd.Series(ability, self.skills_.index, name="alpha")
        self.betas_ = pd.Series(-difficulty, data.items, name="beta").rename_axis("task")


class MACE(_Aggregator):
    """The model `mace`. `spamming_` is workers x (guesses, knows), and `thetas_` is workers x
    labels guessed. These arrays are in order of first appearance.

    Examples
    --------
    >>> import alma_models as alma
    >>> data = alma.simulate("dawid_skene", items=40, coders=5, priors={"accuracy": 0.8})
    >>> table = data.to_frame().rename(columns={"item": "task", "coder": "worker"})
    >>> alma.crowdkit.MACE(inference="vb").fit(table).spamming_.shape
    (5, 2)
    """

    _model = "mace"
    _positions = (
        *("n_iter", "tol", "method", "smoothing", "default_noise"),
        *("alpha", "beta", "random_state", "verbose"),
    )

    def _describe(self, data: Annotations, table: pd.DataFrame) -> None:
        super()._describe(data, table)
        workers = data.coders.get_indexer(table["worker"].dropna().unique())
        labels = data.classes.get_indexer(table["label"].unique())
        self.spamming_ = self._mean("competence", (len(workers), 2))[workers, ::-1]
        self.thetas_ = self._mean("guess", (len(workers), 1))[np.ix_(workers, labels)]


class MajorityVote(_Aggregator):
    """The rule `majority`, with each vote weighed by its worker's skill if `skills` are given.

    The setting `on_missing_skill` says whether a worker without a skill is refused ("error"), left
    out ("ignore"), or given the setting `default_skill` ("value").

    Examples
    --------
    >>> import alma_models as alma
    >>> data = alma.simulate("dawid_skene", items=40, coders=5, priors={"accuracy": 0.8})
    >>> table = data.to_frame().rename(columns={"item": "task", "coder": "worker"})
    >>> alma.crowdkit.MajorityVote().fit(table).skills_.shape
    (5,)
    """

    _settings = (*_OF_MODELS, "default_skill", "on_missing_skill")
    default_skill: float | None = None
    on_missing_skill = "error"

    def __init__(
        self,
        n_iter: Any = None,
        tol: Any = None,
        *,
        inference: str = "auto",
        priors: Mapping[str, Any] | None = None,
        seed: int = 0,
        **settings: Any,
    ) -> None:
        if isinstance(tol, str):  # crowd-kit's two settings, given by place
            settings |= {"default_skill": n_iter, "on_missing_skill": tol}
            n_iter = tol = None
        super().__init__(n_iter, tol, inference=inference, priors=priors, seed=seed, **settings)

    def fit(  # type: ignore[override]
        self,
        data: pd.DataFrame,
        skills: pd.Series | None = None,
        true_labels: pd.Series | None = None,
    ) -> Self:
        """`skills` are by worker. `true_labels`, by task, prevail over the vote."""
        alone = skills is not None and true_labels is None and self.on_missing_skill == "error"
        if alone and _are_answers(skills, data):
            warn("Took the second argument for true_labels, not skills. Give it by name.")
            skills, true_labels = None, skills
        if skills is None:
            return self._fit(data, true_labels, lambda read: alma.aggregate(read, "majority"))

        weights = self._weights(pd.Series(skills), _labelled(data, quietly=True))

        def vote(read: Annotations) -> Consensus:
            scores = read.votes(weights.reindex(read.coders).to_numpy(float)[read.codes.coder])
            tables = answer_tables(read, scores.clip(0), ROUNDING)
            return Consensus(*tables, labels_given(read), "weighted majority")

        unskilled = weights.index[weights.isna()]
        return self._fit(data[~data["worker"].isin(unskilled)], true_labels, vote)

    def fit_predict(  # type: ignore[override]
        self,
        data: pd.DataFrame,
        skills: pd.Series | None = None,
        true_labels: pd.Series | None = None,
    ) -> pd.Series:
        """The label of each task with the most weight."""
        return self.fit(data, skills, true_labels).labels_

    def fit_predict_proba(  # type: ignore[override]
        self,
        data: pd.DataFrame,
        skills: pd.Series | None = None,
        true_labels: pd.Series | None = None,
    ) -> pd.DataFrame:
        """Tasks x labels of shares of the weight."""
        return self.fit(data, skills, true_labels).probas_

    def _weights(self, skills: pd.Series, table: pd.DataFrame) -> pd.Series:
        """By worker, with NaN for those to leave out."""
        policy = self.on_missing_skill
        require_choice("on_missing_skill", policy, ("error", "ignore", "value"))
        if (policy == "value") != (self.default_skill is not None):
            raise AlmaError("default_skill and on_missing_skill='value' go together. Give both.")
        if not (skills.index.is_unique and is_numeric_dtype(skills.infer_objects())):
            raise AlmaError("skills must be a Series with one number for each worker.")
        weights = skills.astype(float).reindex(_coded(table["worker"])[1])
        if policy == "value":
            return weights.fillna(self.default_skill)
        missing = weights.index[weights.isna()]
        heard = table["task"][~table["worker"].isin(missing)]
        if len(missing) and (policy == "error" or not table["task"].isin(heard).all()):
            raise AlmaError(
                f"There is no skill for {listed(missing)}. Give one, or set on_missing_skill to "
                "'value' with a default_skill, or to 'ignore' if every task has another worker."
            )
        return weights


class BestLabels(_Aggregator):
    """What `alma_models.aggregate` gives: the best labels, with calibrated probabilities.

    Examples
    --------
    >>> import alma_models as alma
    >>> data = alma.simulate("dawid_skene", items=40, coders=5, priors={"accuracy": 0.8})
    >>> table = data.to_frame().rename(columns={"item": "task", "coder": "worker"})
    >>> alma.crowdkit.BestLabels().fit_predict(table).shape
    (40,)
    """


def _labelled(table: pd.DataFrame, quietly: bool = False) -> pd.DataFrame:
    """The three columns, in the rows that have a label."""
    if absent := [name for name in _ROLES.values() if name not in table]:
        raise AlmaError(f"The table lacks {listed(absent)}. Name its columns task, worker, label.")
    if (blank := int(table["label"].isna().sum())) and not quietly:
        warn(f"Dropped {counted(blank, 'row')} with no label.")
    return table[list(_ROLES.values())].dropna(subset="label")


def _read(table: pd.DataFrame, answers: Any) -> Annotations:
    """Read as whole numbers and name them afterwards, since crowd-kit takes every name as it is,
    whereas `read` joins the spellings of one name."""
    if not isinstance(answers, pd.Series | Mapping | None):
        answers = alma.read(table, **_ROLES, known=answers, kind="classes").known
    (task, tasks), (worker, workers), (label, labels) = (_coded(table[c]) for c in table)
    known = None
    if answers is not None:
        answers = pd.Series(answers).dropna()
        place = _find(answers.index, tasks)
        if strangers := int((place < 0).sum()):
            warn(f"Left out {counted(strangers, 'true label')} of tasks that have no labels.")
        answers, place = answers[place >= 0], place[place >= 0]
        if len(unused := answers[_find(answers, labels) < 0]):
            labels = labels.append(_coded(unused)[1])
        known = pd.Series(_find(answers, labels), place) if len(place) else None
    coded = pd.DataFrame({"task": task, "worker": worker, "label": label})
    data = alma.read(coded, **_ROLES, known=known, classes=range(len(labels)), kind="classes")
    names = {"items": tasks, "coders": workers, "classes": labels}
    for field, own in names.items():
        numbers = getattr(data, field)
        names[field] = own[numbers.to_numpy(int)].rename(numbers.name)
    return replace(data, **names)


def _coded(column: pd.Series) -> tuple[Any, pd.Index]:
    """The position of each value among the sorted distinct ones, or NA, and those values."""
    codes, names = pd.factorize(column, sort=True)
    plain = pd.Index(np.asarray(names), tupleize_cols=False)
    return pd.arrays.IntegerArray(codes, codes < 0), plain


def _find(wanted: Any, names: pd.Index) -> np.ndarray:
    """Positions, or -1: of the same value, or else of another spelling, such as 1 for '1'."""
    place = names.get_indexer(wanted)
    if (absent := place < 0).any():
        place[absent] = locate(pd.Index(wanted)[absent], names)
    return place


def _are_answers(given: Any, table: pd.DataFrame) -> bool:
    """Whether what stands in the place of skills is labels by task."""
    if not isinstance(given, pd.Series | Mapping):
        return True
    given = pd.Series(given).infer_objects()
    if given.index.name in ("task", "worker"):
        return given.index.name == "task"
    tasks, workers, labels = (table.get(name, pd.Series()) for name in _ROLES.values())
    if not given.index.isin(tasks).any():
        return False
    if not (is_numeric_dtype(given) and given.index.isin(workers).any()):
        return True
    # Tasks and workers have the same names. Skills are for the workers, and are seldom labels.
    return bool(given.isin(labels).all()) and set(given.index) != set(workers)


def _agreement(data: Annotations, labels: pd.Series) -> pd.Series:
    """By worker, the share of their distinct labels that are the chosen ones."""
    item, coder, label = (
        pd.DataFrame(np.column_stack(data.codes[:3])).drop_duplicates().to_numpy().T
    )
    agrees = pd.Series(label == data.classes.get_indexer(pd.Index(labels))[item])
    return agrees.groupby(coder).mean().reindex(range(len(data.coders))).set_axis(data.coders)
