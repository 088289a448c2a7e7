"""`alma aggregate`."""

import csv
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import alma_models as alma
from alma_models.cli import options, output
from alma_models.cli.app import app
from alma_models.cli.folders import Folder
from alma_models.cli.options import reads_files
from alma_models.data import Data
from alma_models.kinds.registry import kind_of
from alma_models.unused import not_used


@app.command()
@reads_files
def aggregate(
    data: Data,
    inputs: list[Path],
    rule: Annotated[
        str | None,
        Option(metavar="NAME", help="majority, bias_difference, bias_ratio or greedy_consensus."),
    ] = None,
    tolerance: Annotated[
        int | None, Option(metavar="N", help="Disagreements that greedy_consensus forgives (15).")
    ] = None,
    group_coders: Annotated[
        list[str] | None,
        Option(metavar="A,B,...", help="Coders who share one vote. Repeat it for each group."),
    ] = None,
    out: options.Out = None,
    seed: options.Seed = 0,
) -> None:
    """Give each item its best label, with a calibrated confidence, or apply a rule."""
    output.require_writable(out)

    def writes(name: str) -> bool:
        explains = name in kind_of(data).outputs(data).aggregate and not rule
        return explains or output.will_write(data, {"rule": rule}, name)

    folder = Folder(out, inputs, writes) if out else None
    settings: dict[str, Any] = {} if tolerance is None else {"tolerance": tolerance}
    settings |= {} if rule else {"seed": seed}
    not_used("a rule needs no random numbers", seed=rule and seed)
    if group_coders:
        settings["coder_groups"] = list(csv.reader(group_coders, skipinitialspace=True))
    output.deliver(alma.aggregate(data, rule, **settings), data, folder)
