"""`fit`."""

from collections.abc import Mapping
from typing import Any

from alma_models import models
from alma_models.errors import AlmaError, UnreliableFitWarning, warn
from alma_models.inference.binding import BoundModel
from alma_models.inference.devices import DeviceChoice
from alma_models.inference.ignoring import note_unused_by_model, note_unused_settings
from alma_models.inference.runner import infer
from alma_models.inference.types import Settings
from alma_models.kinds.base import D
from alma_models.kinds.registry import kind_of
from alma_models.reading import Source, as_annotations
from alma_models.results.record import Fit, open_fit
from alma_models.results.summary import verdict
from alma_models.results.warm_start import starting_concentrations


def fit(
    data: D | Source,
    model: models.ModelLike | None = None,
    *,
    method: str = "auto",
    priors: Mapping[str, Any] | None = None,
    chains: int | None = None,
    draws: int | None = None,
    warmup: int | None = None,
    seed: int = 0,
    device: DeviceChoice = "cpu",
    progress: bool | None = None,
    **options: Any,
) -> Fit[D]:
    """Fit a model of annotation.

    Parameters
    ----------
    data : annotations
        This may also be anything that `read` takes without options.
    model : str, Model or function, optional
        A name, a configured model from `alma_models.models`, or your own NumPyro function.
        The default is `dawid_skene`, `pooled` for vote counts, and for another kind of data its
        usual model.
    method : {"auto", "nuts", "gibbs", "svi", "vb", "map", "adam"}
        `auto` samples exactly while that is affordable and approximates beyond.
    priors : mapping, optional
        Such as `{"accuracy": {"expert": 0.95}, "strength": 10}`. Print a model to see its own.
    chains, draws, warmup : int, optional
        Samplers default to 4 chains of 1,000 draws. If `draws` is left alone, chains that have not
        mixed run on, thinned, while that is affordable. Approximations use `draws` alone.
    seed : int
        The same seed gives the same result.
    device : "cpu", "gpu" or a list of JAX devices
        With a list, the items are sharded over its devices.
    progress : bool, optional
        By default there is a bar in terminals and notebooks.
    **options
        Of `nuts`: `target_accept`, `max_tree_depth`, `thin`. Of `gibbs`: `thin`. Of `vb`:
        `restarts`, `start` (a fit, or the path of one), `tolerance`, `max_steps`. Of `svi`:
        `guide`, `batch_size`, `learning_rate`, `max_steps`. Of `map`: `max_steps`. Of `adam`:
        `batch_size`, `learning_rate`, `held_out`, `max_epochs`.

    Returns
    -------
    Fit
        It holds the best labels, the coders' profiles, the posterior and the checks of the run.

    Warns
    -----
    UnreliableFitWarning
        If the fit fails its checks.
    AlmaWarning
        For an argument, or a part of the data, that this model or method does not use.

    Examples
    --------
    >>> import alma_models as alma
    >>> data = alma.simulate("dawid_skene", items=40, coders=5, priors={"accuracy": 0.8})
    >>> fit = alma.fit(data, "dawid_skene")
    >>> fit.method, fit.probabilities.shape
    ('gibbs', (40, 2))
    >>> fit.coders.columns[:4].tolist()
    ['labels', 'accuracy', 'accuracy_low', 'accuracy_high']
    """
    if not isinstance(priors, Mapping | None):
        raise AlmaError("priors= takes a dict, such as {'accuracy': 0.8, 'strength': 10}.")
    named = None if model is None else models.resolve(model)
    record: D = as_annotations(data, named.kinds if named else ())
    chosen = (named or models.default_for(record))(**priors or {})
    bound = BoundModel.of(chosen, record)
    if (start := options.get("start")) is not None:
        earlier = start if isinstance(start, Fit) else open_fit(start)
        options["start"] = starting_concentrations(earlier, bound)
    settings = Settings(chains, draws, warmup, seed, progress)
    placed, posterior, probabilities, run = infer(bound, method, settings, device, **options)
    note_unused_by_model(bound, record, run.method)
    note_unused_settings(settings, run)
    if run.problems:
        warn(verdict(run), UnreliableFitWarning)
    chosen = placed.bound.model  # its quadrature may have been refined
    return Fit(
        **kind_of(record).modelling().tables(record, placed, posterior, probabilities),
        data=record,
        model=chosen,
        model_name=chosen.name,
        run=run,
        _posterior=posterior,
        _settings=chosen.priors | chosen.options,
    )
