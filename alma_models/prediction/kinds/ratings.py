"""Predicting ratings.

Where values are a function of features, they are that function at each of the fit's draws. Where
each item has its own, they are inferred from the new ratings: by `rated_values`, or in a user's
model by sampling, with everything else held at its posterior mean.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from alma_models.data import Consensus, Data
from alma_models.data.names import extended, locate
from alma_models.data.ratings import RatingCodes, Ratings
from alma_models.inference.devices import DeviceChoice
from alma_models.inference.evaluation import at_each_draw
from alma_models.inference.layout import Kept
from alma_models.inference.posterior import DRAW_BUDGET
from alma_models.inference.types import Settings
from alma_models.prediction.newcomers import (
    block_size,
    described_as,
    infer_newcomers,
    joined,
    note_no_sampling,
    require_function_of_features,
    takes_features,
)
from alma_models.prediction.rated_items import rated_values
from alma_models.readers.features import new_items
from alma_models.readers.reading import as_annotations
from alma_models.results.kinds.ratings import coder_table, coder_traits, value_draws, value_table
from alma_models.results.record import Fit


def predict(
    fit: Fit, new: Any, seed: int, device: DeviceChoice, progress: bool | None
) -> Consensus:
    if takes_features(fit) and not isinstance(new, Data):
        require_function_of_features(fit)
        given = _unrated(*new_items(new, fit.data.features))
    else:
        given = described_as(fit, as_annotations(new, ["ratings"]))
    fitted, items = fit.data.modelled, len(given.items)
    bound = fit._bound(_in_terms_of(fitted, given))
    data, structure, seen = bound.data, bound.structure, len(fitted.coders)

    most = max(DRAW_BUDGET // max(structure.size, items), 100)
    draws, inferred = fit._posterior.flat(most), None
    integrated = bool(bound.local) and bound.model.built_in
    if (bound.local and not integrated) or (len(data.coders) > seen and structure.within("coder")):
        settings, kept = Settings(seed=seed, progress=progress), Kept(np.arange(items + 1) < items)
        inferred = infer_newcomers(fit, bound, settings, device, kept).flat(most)
    else:
        note_no_sampling(0 if integrated else seed, progress)
    placed = bound.place(device, batch_size=block_size(bound))
    if integrated:
        values, draws = rated_values(fit, placed, inferred, most, seed)
    else:
        if bound.local:  # an item's draws suit only the values at which the rest was held
            draws = {name: mean[None] for name, mean in fit._posterior.mean().items()}
        draws = draws if inferred is None else joined(bound, draws, inferred)
        draws = {site.name: draws[site.name] for site in structure.latent}
        values = value_draws(placed, draws)
    values, coders = values[:items], fit.coders
    if len(data.coders) > seen:
        deviation = np.asarray(fit.labels["label"].std(ddof=0) / fitted.ruler.unit)
        table = coder_table(data, values, at_each_draw(placed, coder_traits, draws), deviation)
        coders = pd.concat([coders, table.iloc[seen:]])
    row = locate(given.coders, data.coders)
    coders = coders.iloc[row].set_axis(given.coders).assign(new=row >= seen)
    labels = value_table(values, given.items, fitted.ruler, given.codes.known)
    return Consensus(labels, None, coders, f"prediction from {fit.model_name}")


def _unrated(items: pd.Index, features: Any) -> Ratings:
    none, blank = np.empty(0, np.int32), np.full(len(items), np.nan)
    codes = RatingCodes(none, none, np.empty(0), blank, blank)
    return Ratings(items=items, coders=pd.Index([], name="coder"), codes=codes, features=features)


def _in_terms_of(fitted: Ratings, data: Ratings) -> Ratings:
    """`data` as scores on the fit's ruler, with the fit's coders first and any newcomers after.

    One more item, which counts for nothing, keeps the model as it was fitted: it has two ratings
    that differ, and a known answer if the fit had any.
    """
    assert fitted.ruler is not None
    coders, position = extended(fitted.coders, data.coders)
    codes, last = data.measured_by(fitted.ruler).codes, len(data.items)
    item = np.append(codes.item, [last, last]).astype(np.int32)
    coder = np.append(position[codes.coder], [0, 0]).astype(np.int32)
    label = np.append(codes.label, [-1, 1])
    if not len(data):  # blocks are cut by their labels; values from features do not read them
        item = np.append(np.arange(last, dtype=np.int32), item)
        coder, label = 0 * item, np.append(np.zeros(last), label)
    order, blank = np.lexsort((label, coder, item)), np.full(last + 1, np.nan)
    known = np.append(codes.known, 0) if len(fitted.known) else blank
    return replace(
        data,
        items=pd.RangeIndex(last + 1, name="item"),
        coders=coders,
        codes=RatingCodes(item[order], coder[order], label[order], blank, known),
        features=data.features and data.features.take(np.append(np.arange(last), 0)),
        ruler=fitted.ruler,
    )
