"""The one place that knows of ArviZ's two generations."""

import importlib.metadata
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from alma_models.errors import warn
from alma_models.inference.memory import gigabytes
from alma_models.results.labelled import coordinate, dataset, posterior_datasets
from alma_models.results.pointwise import pointwise
from alma_models.unused import not_used

if TYPE_CHECKING:
    from alma_models.results.record import Fit

LOG_LIKELIHOOD_BYTES = 500_000_000


def to_arviz(fit: "Fit", log_likelihood: bool | None, unit: str) -> Any:
    """See `Fit.to_arviz`."""
    fit.data.require_unit(unit)
    groups = posterior_datasets(fit._posterior, fit.data, as_draws=True)
    arrays = {
        name: (("observation", f"{name}_place")[: codes.ndim], codes)
        for name, codes in fit.data.modelled.arrays().items()
    }
    groups["observed_data"] = xr.Dataset({"label": arrays.pop("label")})
    groups["constant_data"] = xr.Dataset(arrays)
    if log_likelihood is None:
        log_likelihood = _affordable(fit, unit)
    if log_likelihood:
        groups["log_likelihood"] = _log_likelihood(fit, unit)
    else:
        not_used("there is no log likelihood", unit=unit != "item")
    tree = xr.DataTree.from_dict(groups)
    if not importlib.metadata.version("arviz").startswith("0."):
        return tree

    import arviz

    return arviz.from_datatree(tree)


def _affordable(fit: "Fit", unit: str) -> bool:
    observations = int(fit.data.modelled.observations(unit).sum())
    size = 8 * observations * int(np.prod(fit._posterior.shape))
    if fit.model is None:
        warn("idata has no log likelihood, which needs the model: use open_fit(path, model=...).")
    elif size > LOG_LIKELIHOOD_BYTES:
        warn(
            f"idata has no log likelihood, which would take {gigabytes(size)}. alma's loo and "
            "waic do without it; for ArviZ's, use fit.to_arviz(log_likelihood=True)."
        )
    return fit.model is not None and size <= LOG_LIKELIHOOD_BYTES


def _log_likelihood(fit: "Fit", unit: str) -> xr.Dataset:
    chunks, column = pointwise(fit._bound(), fit._posterior.flat(), unit)
    count = fit.data.modelled.observations(unit)
    times = count.to_numpy()  # ArviZ refuses an item of which nothing was observed
    if unit == "item":
        dim, names = fit.data.observation, coordinate(count.index)
    else:
        dim, names = "observation", np.arange(len(times))
    rows = np.repeat(np.arange(len(times)), times)
    names = names[rows]
    if (times > 1).any():  # a pattern stands once for each of its items
        copy = np.arange(len(rows)) - (times.cumsum() - times)[rows] + 1
        names = np.array([f"{name}#{n}" for name, n in zip(names, copy, strict=True)], object)
    values = np.concatenate(list(chunks), axis=1)[:, column[rows]].astype(float)
    values = values.reshape(*fit._posterior.shape, -1)
    return dataset({"label": values}, {"label": (dim,)}, {}).assign_coords({dim: names})
