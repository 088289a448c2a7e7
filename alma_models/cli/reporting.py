"""`alma report`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import alma_models as alma
from alma_models.cli import output
from alma_models.cli.app import app
from alma_models.text import printable

NAME = "report.html"


@app.command()
def report(
    saved: Annotated[
        list[Path], Argument(metavar="FIT.nc...", help="Saved fits, or the folders that hold them.")
    ],
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE|DIR",
            help="An .html file, or a folder. By default, one fit's folder, or else this one.",
        ),
    ] = None,
) -> None:
    """Write a saved fit as a page to read and share. Several fits are compared."""
    paths = list(dict.fromkeys(path / "fit.nc" if path.is_dir() else path for path in saved))
    target = out or (Path() if paths[1:] else paths[0].parent)
    if target.is_dir() or target.suffix.lower() not in (".html", ".htm"):
        target /= NAME
    output.require_writable(target.parent)
    fits = [alma.open_fit(path) for path in paths]
    names = [fit.model_name for fit in fits]
    if len(set(names)) < len(names):
        names = list(map(str, paths))
    alma.write_report(dict(zip(names, fits, strict=True)), target)
    print(printable(f"Wrote {target}"), file=sys.stderr)
