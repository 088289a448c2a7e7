"""The results of a model of sequences, or of a model of class labels fitted token by token."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from alma_models.data.consensus import TIE_MARGIN
from alma_models.data.sequences import Sequences
from alma_models.data.span_tables import sequence_tables
from alma_models.data.tags import spans_in
from alma_models.inference.binding import PlacedModel
from alma_models.inference.posterior import Posterior
from alma_models.results import profiles, span_profiles
from alma_models.results.kinds import classes
from alma_models.results.summary import ROWS_SHOWN, SURE, flag_counts, sureness
from alma_models.results.tag_posterior import implied_matrices, span_parts
from alma_models.scoring.span_errors import ERRORS
from alma_models.text import counted

if TYPE_CHECKING:
    from alma_models.results.record import Fit


def tables(
    data: Sequences, placed: PlacedModel, posterior: Posterior, probabilities: np.ndarray
) -> dict[str, Any]:
    if placed.bound.structure.independent_items:
        found, parts = classes.tables(data, placed, posterior, probabilities), None
    else:
        matrices = implied_matrices(placed, posterior, probabilities)
        individual = matrices[1].shape[1] == len(data.coders)
        found = profiles.profile_matrices(data, *matrices, probabilities, individual)._asdict()
        parts = span_parts(placed, posterior)
    found |= sequence_tables(data, probabilities, TIE_MARGIN, parts)
    consensus = spans_in(data.classes.get_indexer(found["labels"]["label"]), data.opens)
    coders = span_profiles.with_span_errors(found["coders"], data, consensus)
    by_coder = found["confusion"].to_numpy().reshape(len(coders), len(data.classes), -1)
    coders.insert(1, "cluster", span_profiles.clusters(by_coder))
    return found | {"coders": coders}


def facts(fit: "Fit") -> list[str]:
    assert fit.spans is not None
    chosen = fit.spans[fit.spans["chosen"]]
    sure = int((chosen["probability"] >= SURE).sum())
    return [
        f"Spans: {counted(len(chosen), 'span')}, {sure:,} at {SURE:.0%} probability or more.",
        sureness(fit.labels, "token"),
        *flag_counts(fit, [*profiles.FLAGS, *span_profiles.FLAGS.values()]),
    ]


def shown(fit: "Fit") -> dict[str, pd.DataFrame]:
    coders, rates = fit.coders, list(ERRORS)
    by_cluster = coders.groupby("cluster")
    clusters = by_cluster.size().to_frame("coders").join(by_cluster[rates].mean())
    worst = coders[["labels", "accuracy", "missed", "flags"]].sort_values("accuracy", kind="stable")
    caption = "Coders" if len(coders) <= ROWS_SHOWN else "The least accurate coders"
    return {"Clusters of coders, and their errors": clusters, caption: worst.head(ROWS_SHOWN)}
