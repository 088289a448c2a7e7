"""`write_report`: a fit, or a comparison of fits, as one page that works offline."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from alma_models.errors import AlmaError
from alma_models.files import StrPath, replacing
from alma_models.report.page import render
from alma_models.report.pages import comparison_page, fit_page
from alma_models.results.record import Fit, require_fit
from alma_models.unused import not_used


def write_report(
    fits: Fit | Mapping[Any, Fit], path: StrPath, *, comparison: pd.DataFrame | None = None
) -> None:
    """Write one self-contained HTML page, for a reader who is no statistician.

    The verdict comes first; then agreement, the coders, the items that need a second look, the
    predictive checks, and how the run was made. A section that cannot be made says why.

    Parameters
    ----------
    fits : Fit, or mapping from name to Fit
        Several fits of the same data are ranked, and the best is then reported in full.
    path : path
        An existing file is replaced only by a whole one.
    comparison : pandas.DataFrame, optional
        What `compare` returned for these fits. By default, `compare(fits)` is run.
    """
    named = dict(fits) if isinstance(fits, Mapping) else {None: fits}
    if not named:
        raise AlmaError("write_report was given no fits. Pass one, or several by name.")
    for fit in named.values():
        require_fit(fit, "write_report")
    if comparison is not None and not _ranks(comparison, named):
        raise AlmaError(
            "comparison= is not what compare returned for these fits. Pass that, or leave it out."
        )
    not_used("there is only one fit", comparison=comparison is not None and len(named) == 1)
    with replacing(path) as temporary:
        page = comparison_page(named, comparison) if len(named) > 1 else fit_page(*named.values())
        temporary.write_text(render(page), encoding="utf-8", newline="")


def _ranks(table: Any, fits: Mapping[Any, Fit]) -> bool:
    columns = {"elpd_diff", "se_diff", "weight", "warning"}
    return isinstance(table, pd.DataFrame) and columns <= {*table} and {*table.index} == {*fits}
