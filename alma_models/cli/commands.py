"""The lesser commands. All commands reach the package through its lazy names, so `--help`
loads no JAX."""

import inspect
import sys
from pathlib import Path
from typing import Annotated

import pandas as pd
from typer import Argument, Option

import alma_models as alma
from alma_models.cli import options, output
from alma_models.cli.app import app
from alma_models.cli.folders import Folder, Names, is_same, require_no_input
from alma_models.cli.options import reads_files
from alma_models.cli.recognition import FIT
from alma_models.data import Annotations, Data
from alma_models.errors import AlmaError, require_choice
from alma_models.files import replacing, write_csv
from alma_models.kinds.registry import kind_of
from alma_models.loading import places_of


@app.command()
@reads_files
def agreement(
    data: Annotations,
    level: Annotated[str, Option(metavar="NAME", help="nominal, ordinal or interval.")] = "nominal",
    seed: options.Seed = 0,
) -> None:
    """Measure how far the coders agree: raw, kappa and alpha."""
    print(alma.agreement(data, level, seed=seed))


@app.command()
@reads_files
def predict(
    saved: Annotated[Path, Argument(metavar="FIT.nc", help="A fit from `alma fit --out`.")],
    data: Annotations,
    inputs: list[Path],
    out: options.Out = None,
    seed: options.Seed = 0,
    device: options.Device = "cpu",
) -> None:
    """Label new items with a saved fit, without refitting."""
    output.require_writable(out)
    fit = alma.open_fit(saved)

    def writes(name: str) -> bool:
        extra = kind_of(fit.data).outputs(fit.data).predict
        like = data if isinstance(data, Data) else fit.data
        return name in extra or output.will_write(like, {"rule": None}, name)

    folder = Folder(out, [saved, *inputs], writes, _source_of(saved, out)) if out else None
    output.deliver(alma.predict(fit, data, seed=seed, device=device), data, folder)


def _source_of(saved: Path, out: Path) -> Names | None:
    """Predictions may lie beside the fit that made them, or beside the runs that it is one of."""
    if is_same(out / FIT, saved):
        return lambda name: name == FIT
    if is_same(out, saved.expanduser().resolve().parent.parent):
        return lambda name: (out.expanduser() / name).is_dir()
    return None


@app.command()
def simulate(
    model: Annotated[str | None, Option(metavar="NAME", help="See `alma models`.")] = None,
    items: Annotated[int, Option(metavar="N")] = 500,
    coders: Annotated[int, Option(metavar="N")] = 20,
    labels_per_item: Annotated[int | None, Option(metavar="N", help="By default 5.")] = None,
    classes: Annotated[
        str | None, Option(metavar="N|A,B,...", help="How many (2), or their names.")
    ] = None,
    priors: options.Priors = None,
    seed: options.Seed = 0,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the CSV here.")] = None,
) -> None:
    """Write simulated labels, with their true classes as gold."""
    output.require_writable(out and out.parent)
    data = alma.simulate(
        model or alma.models.DEFAULT,
        items=items,
        coders=coders,
        labels_per_item=labels_per_item,
        classes=classes and (int(classes) if classes.isdecimal() else options.comma_list(classes)),
        priors=options.parse_priors(priors),
        seed=seed,
    )
    table = _long_table(data).assign(source="simulated")
    if out is None:
        output.print_csv(table)
    else:
        with replacing(out) as path:
            write_csv(table, path)
    print(f"{data}, {data.source}", file=sys.stderr)


@app.command()
def models(
    name: Annotated[str | None, Argument(help="Show this one, with its priors.")] = None,
) -> None:
    """List the models."""
    if name is not None:
        print(alma.models.resolve(name))
        return
    registry = alma.models.REGISTRY
    for entry, model in registry.items():
        headline = (inspect.getdoc(model.function) or "").partition("\n")[0]
        print(f"{entry:<{max(map(len, registry))}}  {headline}")


@app.command()
def datasets(
    name: Annotated[str | None, Argument(help="Show this one's address and checksum too.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write it as a long CSV.")] = None,
) -> None:
    """List the public data sets, or fetch one."""
    catalogue = alma.datasets()
    if name is None and out is not None:
        raise AlmaError("Name the data set to write, as in: alma datasets rte --out rte.csv")
    if name is None:
        for entry, row in catalogue.iterrows():
            print(f"{entry}: {row['about']}\n    {row['citation']}\n    Licence: {row['licence']}")
        return
    require_choice("data set", name, list(catalogue.index))
    print("\n".join(f"{key}: {value}" for key, value in catalogue.loc[name].items()))
    if out is not None:
        output.require_writable(out.parent)
        require_no_input(out, places_of(name))
        table = _long_table(alma.load(name))
        with replacing(out) as path:
            write_csv(table, path)


def _long_table(data: Data) -> pd.DataFrame:
    table = data.to_frame()
    return table.set_index(table.columns[0])
