"""The verdict and the section that rank several fits."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from alma_models.report.page import Content, Finding
from alma_models.report.tables import Field, percent, tabulate
from alma_models.results.record import Fit
from alma_models.results.summary import verdict
from alma_models.text import listed

CLEAR = 2  # standard errors
_CRITERIA = {
    "loo": "leave-one-out cross-validation",
    "waic": "WAIC",
    "kfold": "K-fold cross-validation",
}


def ranking_verdict(fits: Mapping[Any, Fit], table: pd.DataFrame) -> Finding:
    best, rivals = listed(table.index[:1]), table.iloc[1:]
    close = rivals.index[_close(rivals)]
    if len(close):
        headline = "No model is clearly the best"
        details = [
            f"{best} predicts best, but its lead over {listed(close)} could be chance. Among "
            "those, keep the simplest."
        ]
    else:
        headline = f"{best} predicts best"
        details = ["It is clearly ahead of every other model here."]
    if failed := [name for name in table.index if fits[name].run.problems]:
        why = f"The computation failed its checks for {listed(failed)}. Put that right first."
        return Finding("bad", "Do not rely on this ranking", [why, *details])
    if table["warning"].any():
        doubt = f"The score of {listed(table.index[table['warning']])} is itself in doubt."
        advice = " K-fold cross-validation is safer." * (table.attrs.get("criterion") != "kfold")
        return Finding("warn", headline, [*details, doubt + advice])
    return Finding("plain" if len(close) else "good", headline, details)


def ranking(fits: Mapping[Any, Fit], table: pd.DataFrame) -> Content:
    best, margin = fits[table.index[0]], CLEAR * table["se_diff"]
    standing = _close(table).map({True: "too close to call", False: "clearly behind"})
    rows = table.assign(
        elpd_diff_low=table["elpd_diff"] - margin,
        elpd_diff_high=table["elpd_diff"] + margin,
        standing=["first", *standing.iloc[1:]],
        changed=[_changed(fits[name], best) for name in table.index],
        flags=["score in doubt" * bool(doubt) for doubt in table["warning"]],
    )
    fields = {
        "standing": Field("Standing"),
        "elpd_diff": Field(
            "Shortfall",
            "{:z,.1f}".format,
            "how far its score (elpd) is below the best, give or take two standard errors",
            bar=True,
        ),
        "weight": Field("Weight", percent, "its share in the best blend of these models"),
        "changed": Field("Labels that differ", percent, "from those of the first model"),
        "flags": Field("Flags"),
    }
    how = _CRITERIA.get(table.attrs.get("criterion", ""))
    note = f"Scored by {how}, with the {table.attrs.get('unit')} as the unit." if how else ""
    explanation = (
        "Each model is scored on how well it predicts labels that it has not seen. The best "
        "predictor of the coders need not give the most accurate labels."
    )
    shown = tabulate("", rows.rename_axis("model"), fields, note)
    return Content([explanation, shown._replace(intervals="")])


def runs(fits: Mapping[Any, Fit]) -> Content:
    """Whether each computation did its job."""
    return Content(
        [
            Finding(
                "bad" if fit.run.problems else "good" if fit.run.gives == "exact" else "plain",
                f"{name}: " * (name != fit.model_name) + f"{fit.model_name} by {fit.method}",
                [verdict(fit.run), *fit.run.notes],
            )
            for name, fit in fits.items()
        ]
    )


def _close(table: pd.DataFrame) -> pd.Series:
    return -table["elpd_diff"] <= CLEAR * table["se_diff"]


def _changed(fit: Fit, best: Fit) -> float:
    """The share of the labels that differ, where they are not numbers."""
    if fit.probabilities is None:
        return float("nan")
    own, other = (each.labels["label"].reset_index(drop=True) for each in (fit, best))
    weights = getattr(fit.data.codes, "counts", None)
    return float(np.average((own != other) & own.notna(), weights=weights))
