"""`diagnose`: a verdict in plain words, and the numbers behind it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alma_models.inference.convergence import LEAST_DRAWS, mixing
from alma_models.results.labelled import coordinate, dimension_names
from alma_models.results.record import Fit, require_fit
from alma_models.results.summary import verdict
from alma_models.text import printable, table_text


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """What the checks of a fit found.

    Attributes
    ----------
    reliable : bool
        Whether the method did its job. It says nothing of whether the model suits the data.
    verdict : str
    problems : tuple of str
        Each failed check, with its remedy.
    checks : dict
        The figures: for samplers `max_rhat`, `min_ess`, `thin`, `restarts` and, of `nuts`,
        `divergences`; for approximations the `elbo` step by step.
    sites : pandas.DataFrame
        For samplers, by site: `parameters`, `max_rhat`, `min_ess`, and the `worst` parameter.
    """

    reliable: bool
    verdict: str
    problems: tuple[str, ...]
    checks: dict[str, Any]
    sites: pd.DataFrame

    def __repr__(self) -> str:
        tables = [table_text(self.sites)] if len(self.sites) else []
        return "\n\n".join([printable(self.verdict), *tables])


def diagnose(fit: Fit) -> Diagnosis:
    """Say whether a fit can be relied on, and if not, what to do."""
    require_fit(fit, "diagnose")
    run = fit.run
    words = " ".join([verdict(run), *run.notes])
    return Diagnosis(not run.problems, words, run.problems, dict(run.checks), _by_site(fit))


def _by_site(fit: Fit) -> pd.DataFrame:
    posterior, rows = fit._posterior, {}
    if fit.run.gives == "exact" and posterior.shape[1] >= LEAST_DRAWS:
        names = dimension_names(posterior, fit.data)
        for site, (rhat, ess) in mixing(posterior.values).items():
            if np.isnan(rhat).all():
                continue
            place = zip(
                posterior.dims[site], np.unravel_index(np.nanargmax(rhat), rhat.shape), strict=True
            )
            worst = ", ".join(str(coordinate(names[d])[i] if d in names else i) for d, i in place)
            rows[site] = rhat.size, np.nanmax(rhat), int(np.nanmin(ess)), worst
    columns = ["parameters", "max_rhat", "min_ess", "worst"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("site")
