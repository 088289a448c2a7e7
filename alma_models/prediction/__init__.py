"""`predict`: new items and new coders, without a refit."""

from typing import Any

from alma_models.data import Consensus
from alma_models.errors import UnreliableFitWarning, require_options, warn
from alma_models.inference.devices import DeviceChoice
from alma_models.kinds import for_kind
from alma_models.results.record import Fit, require_fit


def predict(
    fit: Fit,
    data: Any = None,
    *,
    seed: int = 0,
    device: DeviceChoice = "cpu",
    progress: bool | None = None,
    **options: Any,
) -> Consensus:
    """Label new items with what a fit has learnt.

    Coders and classes are matched by name, and every item is taken as new. Coders whom the fit has
    not seen are inferred from `data`. The fit itself learns nothing, so refit once the new labels
    are a large part of the whole.

    Parameters
    ----------
    fit : Fit
    data : annotations
        Of the fit's kind, or anything that `read` takes without options. A model that has learnt
        from the items themselves also takes their features, or their text, without labels.
    seed, device, progress
        As for `fit`.
    **options
        Those of the fit's kind of data.

    Returns
    -------
    Consensus
        Its `coders` are the profiles of those who labelled `data`, with a column `new`.
    """
    require_fit(fit, "predict")
    method = for_kind("prediction.kinds", fit.data.kind, "predict").predict
    require_options("predict", options, method)
    if fit.run.problems:
        warn(f"The fit failed its checks. {' '.join(fit.run.problems)}", UnreliableFitWarning)
    return method(fit, data, seed, device, progress, **options)
