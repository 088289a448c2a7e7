"""The one place that knows of ArviZ's two generations."""

import importlib.metadata
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from alma_models.data.base import Data
from alma_models.errors import warn
from alma_models.inference.binding import BoundModel
from alma_models.inference.evaluation import with_derived
from alma_models.inference.memory import gigabytes
from alma_models.inference.posterior import Posterior
from alma_models.results.labelled import coordinate, dataset, posterior_datasets
from alma_models.results.pointwise import pointwise
from alma_models.unused import not_used

LOG_LIKELIHOOD_BYTES = 500_000_000


def to_arviz(
    data: Data,
    posterior: Posterior,
    bind: Callable[[], BoundModel],
    has_model: bool,
    log_likelihood: bool | None,
    unit: str,
) -> Any:
    """See `Fit.to_arviz`. `bind` is called only for what needs the model."""
    data.require_unit(unit)
    if has_model and posterior.dims.keys() - posterior.values.keys():
        posterior = with_derived(posterior, bind())
    groups = posterior_datasets(posterior, data, as_draws=True)
    arrays = {
        name: (("observation", f"{name}_place")[: codes.ndim], codes)
        for name, codes in data.modelled.arrays().items()
    }
    groups["observed_data"] = xr.Dataset({"label": arrays.pop("label")})
    groups["constant_data"] = xr.Dataset(arrays)
    if log_likelihood is None:
        log_likelihood = _affordable(data, posterior, has_model, unit)
    if log_likelihood:
        groups["log_likelihood"] = _log_likelihood(data, posterior, bind(), unit)
    else:
        not_used("there is no log likelihood", unit=unit != "item")
    tree = xr.DataTree.from_dict(groups)
    if not importlib.metadata.version("arviz").startswith("0."):
        return tree

    import arviz

    return arviz.from_datatree(tree)


def _affordable(data: Data, posterior: Posterior, has_model: bool, unit: str) -> bool:
    observations = int(data.modelled.observations(unit).sum())
    size = 8 * observations * int(np.prod(posterior.shape))
    if not has_model:
        warn("idata has no log likelihood, which needs the model: use open_fit(path, model=...).")
    elif size > LOG_LIKELIHOOD_BYTES:
        warn(
            f"idata has no log likelihood, which would take {gigabytes(size)}. alma's loo and "
            "waic do without it; for ArviZ's, use fit.to_arviz(log_likelihood=True)."
        )
    return has_model and size <= LOG_LIKELIHOOD_BYTES


def _log_likelihood(data: Data, posterior: Posterior, bound: BoundModel, unit: str) -> xr.Dataset:
    chunks, column = pointwise(bound, posterior.flat(), unit)
    count = data.modelled.observations(unit)
    times = count.to_numpy()  # ArviZ refuses an item of which nothing was observed
    if unit == "item":
        dim, names = data.observation, coordinate(count.index)
    else:
        dim, names = "observation", np.arange(len(times))
    rows = np.repeat(np.arange(len(times)), times)
    names = names[rows]
    if (times > 1).any():  # a pattern stands once for each of its items
        copy = np.arange(len(rows)) - (times.cumsum() - times)[rows] + 1
        names = np.array([f"{name}#{n}" for name, n in zip(names, copy, strict=True)], object)
    values = np.concatenate(list(chunks), axis=1)[:, column[rows]].astype(float)
    values = values.reshape(*posterior.shape, -1)
    return dataset({"label": values}, {"label": (dim,)}, {}).assign_coords({dim: names})
