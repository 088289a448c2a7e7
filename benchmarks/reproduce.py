"""`python -m benchmarks.reproduce [NAME...]` measures the tables in configs/, or those named.

Each table's figures are kept in benchmarks/measured/, and docs/results.md is written from those and
the configs. `--page` only writes the page.
"""

import argparse
import hashlib
import json
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import alma_models as alma
from alma_models.configuration.config import Config, read_config
from alma_models.errors import require_choice
from alma_models.files import replacing
from benchmarks.results_page import page

ROOT = Path(__file__).parents[1]
CONFIGS, MEASURED, PAGE = ROOT / "configs", ROOT / "benchmarks/measured", ROOT / "docs/results.md"
_WORDING = ("order", "title", "source", "about", "first_column", "rows", "columns")


def tables() -> dict[str, Config]:
    """The configs of published tables, in the page's order."""
    configs = {path.stem: read_config(path) for path in CONFIGS.glob("*.toml")}
    names = [name for name, config in configs.items() if "procedure" in config.notes]
    return {name: configs[name] for name in sorted(names, key=lambda n: configs[n].notes["order"])}


def measure(config: Config) -> dict[str, Any]:
    """A table's rows, and what was said of any fit that failed its checks."""
    from benchmarks import procedures

    rows = {}
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always", alma.UnreliableFitWarning)
        for row, measures in getattr(procedures, config.notes["procedure"])(config):
            rows[row] = {name: np.round(value, 6).tolist() for name, value in measures.items()}
            print(f"  {row}: {rows[row]}", file=sys.stderr, flush=True)
    failed = [str(w.message) for w in said if issubclass(w.category, alma.UnreliableFitWarning)]
    return {"settings": settings_of(config), "rows": rows, "warnings": failed}


def settings_of(config: Config) -> str:
    """A digest of all in a config that can change its figures."""
    notes = {key: value for key, value in config.notes.items() if key not in _WORDING}
    stated = json.dumps([config.data, config.fit, config.runs, notes], sort_keys=True)
    return hashlib.sha256(stated.encode()).hexdigest()[:12]


def page_text() -> str:
    """Figures that were measured with other settings than the config's are left out."""
    configs, measured = tables(), {}
    for name, config in configs.items():
        path = MEASURED / f"{name}.json"
        kept = json.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}
        if kept.get("settings") == settings_of(config):
            measured[name] = kept
    notes = {name: config.notes for name, config in configs.items()}
    return page(notes, measured, read_config(CONFIGS / "not_reproduced.toml").notes["tables"])


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.reproduce", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a config's name; by default all")
    parser.add_argument("--page", action="store_true", help="measure nothing")
    asked, configs, skipped = parser.parse_args(arguments), tables(), []
    try:
        for name in asked.names:
            require_choice("table", name, configs)
    except alma.AlmaError as error:
        parser.error(str(error))
    for name in () if asked.page else asked.names or configs:
        print(name, file=sys.stderr, flush=True)
        try:
            _write(MEASURED / f"{name}.json", _as_json(measure(configs[name])))
        except (alma.AlmaError, ModuleNotFoundError) as error:  # such as data that are not at hand
            print(f"  {error}", file=sys.stderr)
            skipped.append(name)
    _write(PAGE, page_text())
    if skipped:
        sys.exit(f"Not measured, so any earlier figures stand: {', '.join(skipped)}.")


def _as_json(measured: dict[str, Any]) -> str:
    """With a line for each row, so that a change is easy to review."""
    rows = [f"  {json.dumps(row)}: {json.dumps(cells)}" for row, cells in measured["rows"].items()]
    rest = json.dumps({key: value for key, value in measured.items() if key != "rows"})
    return rest[:-1] + ', "rows": {\n' + ",\n".join(rows) + "\n}}\n"


def _write(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
