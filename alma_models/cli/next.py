"""`alma next`."""

import functools
import inspect
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import alma_models as alma
from alma_models.cli import options, output
from alma_models.cli.app import app
from alma_models.cli.folders import Folder
from alma_models.cli.options import reads_files
from alma_models.cli.recognition import NEXT
from alma_models.errors import AlmaError
from alma_models.files import write_csv
from alma_models.text import printable
from alma_models.unused import used_elsewhere


def _reads_files_or_a_fit(command: Callable[..., None]) -> Callable[..., None]:
    """As `reads_files`, but a saved fit can take the files' place."""
    with_data, own = reads_files(command), set(inspect.signature(command).parameters)
    own -= {"data", "inputs"}

    @functools.wraps(with_data)
    def either(files: list[Path], **arguments: Any) -> None:
        if not any(path.suffix == ".nc" for path in files):
            return with_data(files, **arguments)
        if files[1:] or any(arguments[name] for name in arguments.keys() - own | {"model"}):
            raise AlmaError(
                "A saved fit holds its data and its model. Give it alone, without --model or the "
                "options that read files."
            )
        command(
            data=alma.open_fit(files[0]), inputs=files, **{name: arguments[name] for name in own}
        )

    return either


@app.command("next")
@_reads_files_or_a_fit
def next_labels(
    data: Any,
    inputs: list[Path],
    top: Annotated[int | None, Option(metavar="N", help="List only the best N.")] = None,
    coders: Annotated[str | None, Option(metavar="A,B,...", help="Who is available.")] = None,
    per_coder: Annotated[
        int | None, Option(metavar="N", help="The most to ask of one coder.")
    ] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="Fit this, and go by it.")] = None,
    out: options.Out = None,
    seed: options.Seed = 0,
) -> None:
    """Say what to label next, and whom to ask. FILE may be a saved fit.nc."""
    from alma_models.acquisition import next as advising

    output.require_writable(out)
    folder = (
        Folder(out, inputs, lambda name: name == NEXT, keeps=lambda name: True) if out else None
    )
    source = data if model is None else alma.fit(data, model, seed=seed)
    available = None if coders is None else list(filter(None, options.comma_list(coders)))
    with nullcontext() if model is None else used_elsewhere():  # the fit has used the seed
        advice = advising.next_labels(source, top, coders=available, per_coder=per_coder, seed=seed)
    if folder is None:
        output.print_csv(advice.table)
        print(printable(advice.summary), file=sys.stderr)
    else:
        output.write_all(folder, {NEXT: partial(write_csv, advice.table)})
        print(advice)
