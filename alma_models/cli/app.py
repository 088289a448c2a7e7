"""The application that every command joins."""

from typing import Annotated

import typer
from typer import Option

import alma_models as alma

app = typer.Typer(
    help="Bayesian models of annotation: what is true, how sure it is, and whom to trust.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _version(asked: bool) -> None:
    if asked:
        print(alma.__version__)
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass
