"""`alma report`."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import alma_models as alma
from alma_models.cli import output
from alma_models.cli.app import app
from alma_models.cli.folders import Folder, is_same, require_no_input
from alma_models.cli.recognition import FIT, LABELS, REPORT
from alma_models.errors import AlmaError
from alma_models.text import printable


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
    saved, out = [path.expanduser() for path in saved], out and out.expanduser()
    paths = list(dict.fromkeys(path / FIT if path.is_dir() else path for path in saved))
    place = out or (Path() if paths[1:] else paths[0].parent)
    is_folder = place.is_dir() or place.suffix.lower() not in (".html", ".htm")
    target = place / REPORT if is_folder else place
    output.require_writable(target.parent)
    fits = [alma.open_fit(path) for path in paths]
    require_no_input(target, paths)
    folder = _folder_for(place, paths) if is_folder else None
    names = [fit.model_name for fit in fits]
    if len(set(names)) < len(names):
        names = list(map(str, paths))
    write = partial(alma.write_report, dict(zip(names, fits, strict=True)))
    if folder is None:
        write(target)
    else:
        folder.write({REPORT: write})
    print(printable(f"Wrote {target}"), file=sys.stderr)


def _folder_for(place: Path, paths: list[Path]) -> Folder:
    folder = Folder(place, paths, lambda name: name == REPORT, keeps=lambda name: True)
    if LABELS in folder.manifest.files and not any(is_same(place / FIT, path) for path in paths):
        raise AlmaError(
            f"The tables in {folder.path} are of another run. Give --out another folder, or the "
            "name of an .html file."
        )
    return folder
