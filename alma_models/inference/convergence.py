"""Rank-normalised split R-hat and bulk ESS (Vehtari et al. 2021).

Every sampled fit is checked, and ArviZ's loop over parameters would take longer than the sampling.
These are the same statistics, for many parameters at once; a test holds them to ArviZ's.
"""

import functools
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy.fft
from scipy.special import ndtri

from alma_models.inference.posterior import Arrays
from alma_models.inference.threads import in_threads

MOST_RHAT = 1.01
LEAST_ESS = 400
LEAST_DRAWS = 8
_AT_ONCE = 32  # parameters, so that the work stays in the cache


class Mixing(NamedTuple):
    """Each parameter's statistics. They are NaN for one that never varies."""

    rhat: np.ndarray
    ess: np.ndarray


def mixing(draws: Arrays) -> dict[str, Mixing]:
    """For each site of (chain, draw, ...) draws."""
    return {name: _of_site(values) for name, values in draws.items()}


def check_mixing(draws: Arrays) -> tuple[dict[str, Any], list[str]]:
    """The worst figures of any site, and the problems that they show."""
    if next(iter(draws.values())).shape[1] < LEAST_DRAWS:
        return {}, ["There are too few draws to check. Ask for more draws."]
    sites = mixing(draws)
    # A latent site that never moved has no statistics, and is the worst case.
    rhat = {
        name: np.nan_to_num(site.rhat, nan=np.inf, posinf=np.inf).max()
        for name, site in sites.items()
    }
    ess = {name: np.nan_to_num(site.ess).min() for name, site in sites.items()}
    highest, lowest = max(rhat, key=rhat.__getitem__), min(ess, key=ess.__getitem__)
    problems = []
    if rhat[highest] > MOST_RHAT:
        remedy = (
            "Ask for more draws, or thin them."
            if rhat[highest] < 1.1
            else "If more draws do not help, the data allow several explanations: try a simpler "
            "model, stronger priors or some known answers."
        )
        problems.append(
            f"The chains disagree: R-hat reaches {rhat[highest]:.3f} for {highest}, "
            f"and should be at most {MOST_RHAT}. {remedy}"
        )
    if ess[lowest] < LEAST_ESS:
        problems.append(
            f"The draws of {lowest} are worth only {ess[lowest]:.0f} independent ones, "
            f"and intervals need {LEAST_ESS}. Ask for more draws, or thin them."
        )
    return {"max_rhat": float(rhat[highest]), "min_ess": float(ess[lowest])}, problems


def _of_site(values: np.ndarray) -> Mixing:
    # The two sides of a two-way choice have the same ranks, mirrored.
    if values.ndim > 2 and values.shape[-1] == 2 and np.allclose(values[:, ::50].sum(axis=-1), 1):
        return Mixing(*(np.repeat(part, 2, axis=-1) for part in _of_site(values[..., :1])))
    flat = values.reshape(*values.shape[:2], -1)
    parts = in_threads(
        lambda start: _statistics(flat[..., start : start + _AT_ONCE]),
        range(0, flat.shape[-1], _AT_ONCE),
    )
    return Mixing(*(np.concatenate(p).reshape(values.shape[2:]) for p in zip(*parts, strict=True)))


def _statistics(values: np.ndarray) -> Mixing:
    chains, draws, parameters = values.shape
    half = draws // 2
    values = values.transpose(2, 0, 1)
    split = np.empty((parameters, chains, 2, half), values.dtype)
    split[:, :, 0], split[:, :, 1] = values[..., :half], values[..., -half:]
    pooled = split.reshape(parameters, -1)
    order, ascending = _sort(pooled, None)
    middle = pooled.shape[1] // 2
    distance = np.abs(ascending - ascending[:, middle - 1 : middle + 1].mean(axis=1, keepdims=True))
    # Distances from the median form two sorted runs, which a stable sort only has to merge.
    by_distance, distance = _sort(distance, "stable")
    bulk = _normal_scores(order, ascending).reshape(parameters, 2 * chains, half)
    folded = _normal_scores(order.take(by_distance), distance).reshape(bulk.shape)
    with np.errstate(invalid="ignore", divide="ignore"):
        varies = np.where(ascending[:, 0] < ascending[:, -1], 1, np.nan)
        return Mixing(varies * np.fmax(_rhat(bulk), _rhat(folded)), varies * _ess(bulk))


def _sort(rows: np.ndarray, kind: Literal["stable"] | None) -> tuple[np.ndarray, np.ndarray]:
    """The flat positions that sort each row, and the sorted rows."""
    order = rows.argsort(axis=1, kind=kind)
    order += rows.shape[1] * np.arange(len(rows))[:, None]
    return order, rows.take(order)


def _normal_scores(order: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """Each value's rank in its row as a normal quantile, back in the values' own order."""
    rows, size = order.shape
    scores = np.tile(_quantiles(size)[::2], (rows, 1))
    # Equal values share the mean of their ranks.
    tied = np.zeros((rows, size + 1), bool)
    tied[:, 1:-1] = ascending[:, 1:] == ascending[:, :-1]
    edge = np.flatnonzero(tied[:, 1:] != tied[:, :-1]) % size
    first, last = edge[::2], edge[1::2]
    scores[tied[:, 1:] | tied[:, :-1]] = np.repeat(_quantiles(size)[first + last], last - first + 1)
    result = np.empty(order.size, np.float32)
    result[order.ravel()] = scores.ravel()
    return result


@functools.cache
def _quantiles(size: int) -> np.ndarray:
    """For the ranks 1, 1.5, 2, ... up to `size`."""
    return ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4)).astype(np.float32)


def _variances(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance within chains, and the estimate of the total variance."""
    draws = scores.shape[-1]
    means = scores.mean(axis=-1)
    squares = np.einsum("pcd,pcd->pc", scores, scores) / draws
    spread = (squares - means**2).clip(0).mean(axis=-1, dtype=float)
    return spread * draws / (draws - 1), spread + means.var(axis=-1, ddof=1)


def _rhat(scores: np.ndarray) -> np.ndarray:
    within, total = _variances(scores)
    return np.sqrt(total / within)


def _ess(scores: np.ndarray) -> np.ndarray:
    _, chains, draws = scores.shape
    length = scipy.fft.next_fast_len(2 * draws, real=True)
    spectrum = scipy.fft.rfft(scores - scores.mean(axis=-1, keepdims=True), length)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = scipy.fft.irfft(power, length)[:, :draws] / draws
    within, total = _variances(scores)
    correlation = 1 - (within[:, None] - covariance) / total[:, None]
    correlation[:, 0] = 1

    # Geyer's sequence: sums of pairs of lags, while they are positive, forced to fall.
    lags = 2 * ((draws - 1) // 2)
    even, pairs = correlation[:, :lags:2], correlation[:, :lags:2] + correlation[:, 1:lags:2]
    pairs[:, -1] = 0
    kept = np.logical_and.accumulate(pairs > 0, axis=1)
    beyond = even[np.arange(len(even)), kept.sum(axis=1)].clip(0)
    time = 2 * (np.minimum.accumulate(pairs, axis=1) * kept).sum(axis=1) - 1 + beyond
    return chains * draws / time.clip(1 / np.log10(chains * draws))
