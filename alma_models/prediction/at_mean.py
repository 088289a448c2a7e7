"""Predicting from a fit's posterior mean.

Averaging over draws would weigh each by the likelihood of a whole sequence, and leave only one.
"""

from typing import Any

import pandas as pd

from alma_models.data import Consensus, Data
from alma_models.data.names import locate
from alma_models.inference.devices import DeviceChoice
from alma_models.inference.evaluation import class_probabilities
from alma_models.inference.posterior import Posterior
from alma_models.inference.types import Settings
from alma_models.kinds import for_kind
from alma_models.prediction.newcomers import infer_newcomers, joined, note_no_sampling
from alma_models.results.record import Fit


def predict_at_mean(
    fit: Fit, data: Data, coders: pd.Index, settings: Settings, device: DeviceChoice
) -> Consensus:
    """For data in the fit's terms, which these coders labelled. The fit's coders come first."""
    bound, mean = fit._bound(data), fit._posterior.mean()
    point = {site.name: mean[site.name][None] for site in bound.structure.latent}
    seen = len(fit.data.coders)
    if len(data.coders) > seen and bound.structure.within("coder"):
        inferred = infer_newcomers(fit, bound, settings, device).mean()
        point = joined(bound, point, {name: value[None] for name, value in inferred.items()})
    else:
        note_no_sampling(settings.seed, settings.progress)
    placed = bound.place(device, precise=True)
    posterior = Posterior({name: value[None] for name, value in point.items()})
    probabilities = class_probabilities(placed, posterior.values)[0]
    tables: dict[str, Any] = for_kind("results.kinds", data.kind).tables(
        data, placed, posterior, probabilities
    )
    row = locate(coders, data.coders)
    profiles = pd.concat([fit.coders, tables["coders"].iloc[seen:]]).iloc[row].set_axis(coders)
    return Consensus(
        tables["labels"],
        tables["probabilities"],
        profiles.assign(new=row >= seen).drop(columns="cluster", errors="ignore"),
        f"prediction from {fit.model_name}",
        spans=tables.get("spans"),
    )
