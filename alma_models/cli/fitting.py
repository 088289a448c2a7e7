"""`alma fit` and `alma compare`."""

import sys
import threading
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import alma_models as alma
from alma_models.cli import options, output
from alma_models.cli.app import app
from alma_models.cli.options import reads_files
from alma_models.data import Data
from alma_models.errors import AlmaError, require_choice
from alma_models.files import write_csv
from alma_models.text import table_text


@app.command()
@reads_files
def fit(
    data: Data,
    model: Annotated[str | None, Option(metavar="NAME", help="See `alma models`.")] = None,
    method: options.Method = "auto",
    out: options.Out = None,
    priors: options.Priors = None,
    chains: options.Chains = None,
    draws: options.Draws = None,
    warmup: options.Warmup = None,
    start: Annotated[Path | None, Option(metavar="FIT.nc", help="Start vb from this fit.")] = None,
    seed: options.Seed = 0,
    device: options.Device = "cpu",
    progress: options.Progress = None,
) -> None:
    """Fit a model (dawid_skene by default), and check the fit."""
    output.require_writable(out)
    warm: dict[str, Any] = {} if start is None else {"start": start}
    run = alma.fit
    if out is not None:  # the libraries that save a fit can load while it compiles
        threading.Thread(target=getattr, args=(alma, "open_fit")).start()
    result = run(
        data,
        model,
        method=method,
        priors=options.parse_priors(priors),
        chains=chains,
        draws=draws,
        warmup=warmup,
        seed=seed,
        device=device,
        progress=progress,
        **warm,
    )
    if out is not None:
        output.write_all(out, output.tables_of(result, data) | {"fit.nc": result.save})
    print(f"{result}\n\n{output.score_line(result, data)}".rstrip())
    if out is None:
        print(
            "Add --out DIR to keep the labels, the coders' profiles and the fit.", file=sys.stderr
        )


@app.command()
@reads_files
def compare(
    data: Data,
    model: Annotated[list[str] | None, Option(metavar="NAME", help="Give two or more.")] = None,
    criterion: Annotated[str, Option(metavar="NAME", help="loo, waic or kfold.")] = "loo",
    unit: Annotated[str, Option(metavar="NAME", help="Leave out an item or a label.")] = "item",
    folds: Annotated[int | None, Option(metavar="N", help="For kfold (10).")] = None,
    method: options.Method = "auto",
    out: options.Out = None,
    chains: options.Chains = None,
    draws: options.Draws = None,
    warmup: options.Warmup = None,
    seed: options.Seed = 0,
    device: options.Device = "cpu",
    progress: options.Progress = None,
) -> None:
    """Rank models by how well they predict labels that they have not seen."""
    output.require_writable(out)
    runs = {name: {"model": alma.models.resolve(name)} for name in model or ()}
    if len(runs) < 2:
        raise AlmaError("Name two or more models, as in --model dawid_skene --model mace.")
    require_choice("criterion", criterion, ("loo", "waic", "kfold"))
    require_choice("unit", unit, ("item", "label"))
    sampling: dict[str, Any] = {"chains": chains, "draws": draws, "warmup": warmup, "seed": seed}
    fits = alma.fit_many(
        runs, data=data, method=method, device=device, progress=progress, **sampling
    )
    table = alma.compare(fits, criterion, unit, folds=folds)
    if out is not None:
        output.write_all(out, {"comparison.csv": lambda path: write_csv(table, path)})
    print(f"{table.attrs['criterion']} by {unit}, on {data}\n{table_text(table)}")
