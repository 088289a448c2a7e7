"""LOO and WAIC: estimates of predictive fit from one set of draws."""

from collections.abc import Callable

import numpy as np
from scipy.special import log_softmax, logsumexp

from alma_models.criticism.elpd import Elpd, log_mean_exp, summed
from alma_models.criticism.folds import kfold
from alma_models.errors import AlmaError, warn
from alma_models.results.pointwise import pointwise
from alma_models.results.record import Fit, require_fit
from alma_models.text import counted

LEAST_DRAWS = 100
MOST_VARIANCE = 0.4  # of an observation's log likelihood, for WAIC (Vehtari et al. 2017)


def loo(fit: Fit, unit: str = "item") -> Elpd:
    """Leave-one-out cross-validation by Pareto-smoothed importance sampling.

    The true class is summed out, and anything else that is an item's own is integrated out. The
    draws of `vb` and `svi` are not exact, so for those this warns and returns `kfold` instead.

    Parameters
    ----------
    fit : Fit
        It must have at least 100 draws.
    unit : {"item", "label"}
        Leave out all of an item's labels, or one label given the item's others.

    Returns
    -------
    Elpd
        It holds the expected log predictive density, in all and by observation.

    Examples
    --------
    >>> import alma_models as alma
    >>> data = alma.simulate("dawid_skene", items=40, coders=5, priors={"accuracy": 0.8})
    >>> fit = alma.fit(data, "dawid_skene")
    >>> alma.loo(fit).pointwise.columns.tolist()
    ['elpd', 'p', 'pareto_k', 'count']
    """
    if instead := _instead(fit, unit, "loo"):
        return instead
    columns = _by_observation(fit, unit, _psis)
    count = fit.data.modelled.observations(unit)
    limit = min(1 - 1 / np.log10(np.prod(fit._posterior.shape)), 0.7)
    problems = _inherited(fit)
    if high := int(count[columns["pareto_k"] > limit].sum()):
        problems.append(
            f"Pareto k is above {limit:.2f} for {counted(high, 'observation')} of "
            f"{count.sum():,} (at most {np.nanmax(columns['pareto_k']):.2f}), where LOO is "
            "optimistic. Check with kfold."
        )
    return summed("loo", unit, count, columns, problems)


def waic(fit: Fit, unit: str = "item") -> Elpd:
    """The widely applicable information criterion, on the log scale. See `loo`, and prefer it.

    Parameters
    ----------
    fit, unit
        These are as for `loo`.

    Returns
    -------
    Elpd
        It holds the expected log predictive density, in all and by observation.

    Examples
    --------
    >>> import alma_models as alma
    >>> data = alma.simulate("dawid_skene", items=40, coders=5, priors={"accuracy": 0.8})
    >>> fit = alma.fit(data, "dawid_skene")
    >>> abs(alma.waic(fit).elpd - alma.loo(fit).elpd) < 1
    True
    """
    if instead := _instead(fit, unit, "waic"):
        return instead
    columns = _by_observation(fit, unit, _waic)
    count = fit.data.modelled.observations(unit)
    problems = _inherited(fit)
    if high := int(count[columns["p"] > MOST_VARIANCE].sum()):
        problems.append(
            f"The log likelihood has a variance above {MOST_VARIANCE} for "
            f"{counted(high, 'observation')} of {count.sum():,}, where WAIC is optimistic. "
            "Check with loo."
        )
    return summed("waic", unit, count, columns, problems)


def why_kfold(fit: Fit) -> str | None:
    """The reason that one set of draws cannot tell what leaving data out would do, if any."""
    return None if fit.run.gives == "exact" else f"{fit.method} gives no exact draws"


def _instead(fit: Fit, unit: str, criterion: str) -> Elpd | None:
    require_fit(fit, criterion)
    fit.data.require_unit(unit)
    if fit.run.gives == "point":
        raise AlmaError(
            f"{criterion} needs draws, and {fit.method} gives none. Use kfold, or sample."
        )
    if reason := why_kfold(fit):
        warn(f"Using K-fold cross-validation in place of {criterion}, because {reason}.")
        return kfold(fit, unit)
    if np.prod(fit._posterior.shape) < LEAST_DRAWS:
        raise AlmaError(f"{criterion} needs at least {LEAST_DRAWS} draws. Fit again with more.")
    return None


def _inherited(fit: Fit) -> list[str]:
    return ["The fit itself failed its checks: see diagnose."] if fit.run.problems else []


def _by_observation(
    fit: Fit, unit: str, estimate: Callable[[np.ndarray], dict[str, np.ndarray]]
) -> dict[str, np.ndarray]:
    chunks, column = pointwise(fit._bound(), fit._posterior.flat(), unit)
    parts = [estimate(chunk.astype(float)) for chunk in chunks]
    return {name: np.concatenate([part[name] for part in parts])[column] for name in parts[0]}


def _psis(log_likelihood: np.ndarray) -> dict[str, np.ndarray]:
    from arviz_stats.base import array_stats

    rows = np.ascontiguousarray(log_likelihood.T)
    # Nothing needs smoothing where the draws hardly differ, as for an item without labels.
    varies = np.ptp(rows, axis=1) > 1e-4
    log_weights, pareto_k = -rows, np.full(len(rows), np.nan)
    if varies.any():
        with np.errstate(divide="ignore", invalid="ignore"):
            log_weights[varies], pareto_k[varies] = array_stats.psislw(rows[varies], axis=-1)
    # A tail full of repeated draws fits no Pareto distribution. It stays raw, and is flagged.
    unfitted = np.isnan(log_weights).any(axis=1)
    log_weights[unfitted], pareto_k[unfitted] = -rows[unfitted], np.inf
    elpd = logsumexp(rows + log_softmax(log_weights, axis=1), axis=1)
    return {"elpd": elpd, "p": log_mean_exp(log_likelihood) - elpd, "pareto_k": pareto_k}


def _waic(log_likelihood: np.ndarray) -> dict[str, np.ndarray]:
    variance = log_likelihood.var(axis=0, ddof=1)
    return {"elpd": log_mean_exp(log_likelihood) - variance, "p": variance}
