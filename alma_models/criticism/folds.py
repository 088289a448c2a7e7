"""K-fold cross-validation: refitting, where importance sampling cannot be trusted."""

from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np

from alma_models.criticism.elpd import Elpd, log_mean_exp, summed
from alma_models.data import Data
from alma_models.errors import AlmaError, require_whole
from alma_models.executors import run_all
from alma_models.inference.binding import BoundModel
from alma_models.inference.devices import first_device
from alma_models.inference.layout import Kept
from alma_models.inference.posterior import Posterior
from alma_models.inference.runner import infer
from alma_models.inference.types import Settings
from alma_models.kinds.registry import kind_of
from alma_models.likelihoods.classifier import LOSS
from alma_models.models import Model
from alma_models.results.pointwise import pointwise
from alma_models.results.record import Fit, require_fit

FOLDS = 10


def kfold(
    fit: Fit,
    unit: str = "item",
    *,
    folds: int | None = None,
    seed: int = 0,
    executor: Executor | None = None,
) -> Elpd:
    """Refit without each fold in turn, by the fit's own method and settings, and score that fold.

    Parameters
    ----------
    fit : Fit
        It may be of any method.
    unit : {"item", "label"}
        This is what is dealt into folds.
    folds : int, optional
        The default is 10, or one for each observation if there are fewer.
    seed : int
        The same seed gives every model of the same data the same folds.
    executor : concurrent.futures.Executor, optional
        The refits run on it, as in `fit_many`.

    Returns
    -------
    Elpd
        It holds the expected log predictive density, in all and by observation.

    Examples
    --------
    >>> import alma_models as alma
    >>> data = alma.simulate("dawid_skene", items=40, coders=5, priors={"accuracy": 0.8})
    >>> fit = alma.fit(data, "dawid_skene")
    >>> result = alma.kfold(fit, folds=2)
    >>> result.criterion, len(result.pointwise)
    ('kfold', 40)
    """
    require_fit(fit, "kfold")
    fit.data.require_unit(unit)
    # The copies of a pattern can part ways as items, but its labels exist only once.
    kind = kind_of(fit.data)
    data = kind.expanded(fit.data) if unit == "label" else fit.data
    bound, count = fit._bound(data), data.modelled.observations(unit)
    if LOSS in bound.structure.scores:
        raise AlmaError(
            f"{fit.model_name} is fitted to {bound.structure.scores}, which predicts no labels. "
            "Score it against gold instead."
        )
    copies = count.to_numpy()
    folds = min(FOLDS, max(int(copies.sum()), 2)) if folds is None else folds
    require_whole("folds", folds, 2)
    if folds > copies.sum():
        raise AlmaError(f"{folds} folds need as many observations, and there are {copies.sum()}.")
    order = np.random.default_rng(seed).permutation(len(copies))
    start = np.empty_like(copies)
    start[order] = copies[order].cumsum() - copies[order]

    def held_out(fold: int) -> np.ndarray:
        """How many copies of each observation are dealt to this fold, going round in turn."""
        return copies // folds + ((fold - start) % folds < copies % folds)

    platform = fit.run.device.split()[0]
    refit = partial(_score_fold, bound.model, data, fit.method, fit.run.settings, platform, unit)
    jobs = {fold: partial(refit, copies - held_out(fold)) for fold in range(folds)}
    results = run_all(jobs, executor)
    elpd = np.zeros(len(copies))
    for fold, (scores, _) in results.items():
        elpd += held_out(fold) * scores / copies.clip(1)
    failed = [problems for _, problems in results.values() if problems]
    problems = [f"{len(failed)} of {folds} refits failed their checks. {p[0]}" for p in failed[:1]]
    p = (_predictive(bound, fit._posterior, unit, None) - elpd) * (copies > 0)
    columns = {"elpd": elpd, "p": p}
    if data is not fit.data:  # back to a row for each of the patterns' labels
        count, source = fit.data.observations(unit), kind.label_sources(fit.data)
        columns = {name: np.bincount(source, v) / count.to_numpy() for name, v in columns.items()}
    return summed("kfold", unit, count, columns, problems)


def _score_fold(
    model: Model,
    data: Data,
    method: str,
    recorded: dict[str, Any],
    platform: str,
    unit: str,
    remaining: np.ndarray,
) -> tuple[np.ndarray, tuple[str, ...]]:
    bound = BoundModel.of(model, data)
    kept = Kept(items=remaining) if unit == "item" else Kept(labels=remaining)
    settings = Settings(**{k: v for k, v in recorded.items() if k in Settings._fields})
    options = {k: v for k, v in recorded.items() if k not in Settings._fields}
    device = first_device(platform)  # the fit may have been made on another machine
    placed, posterior, _, run = infer(bound, method, settings, device, kept, **options)
    return _predictive(placed.bound, posterior, unit, kept), run.problems


def _predictive(
    bound: BoundModel, posterior: Posterior, unit: str, kept: Kept | None
) -> np.ndarray:
    chunks, column = pointwise(bound, posterior.flat(), unit, kept)
    return np.concatenate([log_mean_exp(chunk) for chunk in chunks])[column]
