"""The section on how a run was made."""

import inspect
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from alma_models.reading import data_warnings
from alma_models.report.page import Content, Facts
from alma_models.report.tables import as_text
from alma_models.results.record import Fit
from alma_models.text import counted

_GIVES = {
    "exact": "which samples the posterior exactly",
    "approximate": "which approximates the posterior",
    "point": "which gives one estimate, without intervals",
}
_CHECKS = {"max_rhat": "largest R-hat", "min_ess": "fewest effective draws"}
_MOST_NOTICES = 20


def run(fit: Fit) -> Content:
    data, record = fit.data, fit.run
    chains, draws = fit._posterior.shape
    chosen = f" It was chosen because {record.chosen_because}." * bool(record.chosen_because)
    drawn = counted(draws, "draw") + f" in each of {chains} chains" * (chains > 1)
    figures = {_CHECKS.get(k, k): v for k, v in record.checks.items() if isinstance(v, Real)}
    entries = {
        "Source": data.source,
        "Data": str(data),
        "Features": f"{len(data.features.names):,} per item" if data.features else "",
        "Left out": ", ".join(f"{counted(n, 'row')} with {why}" for why, n in data.dropped.items()),
        "Model": _model(fit),
        "Its settings": _settings(fit._settings),
        "Method": f"{record.method}, {_GIVES[record.gives]}.{chosen}",
        "Run with": _settings(record.settings | {"device": record.device}),
        "Draws": drawn * (record.gives != "point"),
        "Its figures": _settings(figures),
        "Fingerprint": f"{data.fingerprint()[:16]}, the same for any fit of the same labels",
    }
    notices = [*data.notices[:_MOST_NOTICES], *data_warnings(data)]
    if (more := len(data.notices) - _MOST_NOTICES) > 0:
        notices.append(f"And {counted(more, 'more notice')}, in fit.data.notices.")
    facts = Facts({name: value for name, value in entries.items() if value})
    return Content([facts, "On reading the data:", notices] if notices else [facts])


def _model(fit: Fit) -> str:
    """Its name, and the first paragraph of its docstring."""
    about = (fit.model and inspect.getdoc(fit.model.function)) or ""
    summary = " ".join(about.partition("\n\n")[0].split())
    return f"{fit.model_name}. {summary}" if summary else fit.model_name


def _settings(settings: Mapping[str, Any]) -> str:
    return "; ".join(f"{k} = {_value(v)}" for k, v in settings.items() if v is not None)


def _value(value: Any) -> str:
    return f"{value:.5g}" if isinstance(value, float | np.floating) else as_text(str(value))
