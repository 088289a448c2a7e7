"""`next_labels`: which labels to buy next, and whether to buy any."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alma_models.decisions.next_coders import Pool
from alma_models.errors import UnreliableFitWarning, require_whole, warn
from alma_models.kinds import for_kind
from alma_models.readers.reading import as_annotations
from alma_models.text import table_text
from alma_models.unused import not_used

ROWS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class NextLabels:
    """What is most worth a label.

    Attributes
    ----------
    table : pandas.DataFrame
        By item, or by `first` and `second` item, the best first: the `coder` to ask, who is None if
        nobody is left; the `information` expected of their label, in bits; the number of `labels`
        so far; and the present `confidence`, or for ratings the value's `deviation`.
    expected_accuracy : float
        The share of items, or of pairs' orders, that is expected to be right now. NaN for ratings.
    expected_error : float
        For ratings, the root mean square error that is expected now, apart from any shift or
        stretch of all the values together. Otherwise NaN.
    method : str
        What these expectations come from.
    """

    table: pd.DataFrame
    expected_accuracy: float
    expected_error: float
    method: str

    @property
    def summary(self) -> str:
        """How good the answers are expected to be now, in a sentence."""
        if np.isnan(self.expected_error):
            return f"Expected accuracy now, by {self.method}: {self.expected_accuracy:.1%}."
        return f"Expected error now, by {self.method}: {self.expected_error:.4g}."

    def __repr__(self) -> str:
        shown = self.table.head(ROWS_SHOWN)
        return f"{self.summary}\nThe best {len(shown)} of {len(self.table):,}:\n{table_text(shown)}"


def next_labels(
    source: Any,
    top: int | None = None,
    *,
    coders: Iterable[Hashable] | None = None,
    per_coder: int | None = None,
    seed: int = 0,
) -> NextLabels:
    """Rank items, or pairs, by what one more label is expected to tell, and say whom to ask.

    Nobody is asked about something that they have labelled, and known answers are left out.

    Parameters
    ----------
    source : Fit or annotations
        Or anything that `read` takes without options. Given class labels or label sets, it goes by
        the calibrated probabilities of `aggregate`; given other data, by their default model.
    top : int, optional
        How many to list. By default every item, or as many pairs as there are items, up to 1,000.
    coders : list, optional
        Who is available: by default, everyone in the data. A new name is a typical coder.
    per_coder : int, optional
        The most that one coder is asked for.
    seed : int
    """
    for name, value in (("top", top), ("per_coder", per_coder)):
        require_whole(name, 1 if value is None else value, 1)
    require_whole("seed", seed, 0)
    fit = source if hasattr(source, "run") and not isinstance(source, pd.DataFrame) else None
    data = as_annotations(source) if fit is None else fit.data
    kind = for_kind("decisions.next_kinds", data.kind, "next_labels")
    if fit is not None and fit.run.problems:
        warn(f"The fit failed its checks. {' '.join(fit.run.problems)}", UnreliableFitWarning)
    random = data.kind == "comparisons" or (data.kind == "ratings" and fit is None)
    not_used("this ranking needs no random numbers", seed=seed and not random)
    return kind.suggest(data, fit, Pool.of(data, coders, per_coder), top, seed)
