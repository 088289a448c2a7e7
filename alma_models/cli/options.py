"""Options that several commands share."""

import functools
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import alma_models as alma
from alma_models.errors import AlmaError, warn
from alma_models.readers.reading import examine, implied_kind
from alma_models.rules import kinds_of_rule

Out = Annotated[Path | None, Option(metavar="DIR", help="Write the results into this folder.")]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same result.")]
Device = Annotated[str, Option(metavar="NAME", help="cpu or gpu.")]
Method = Annotated[str, Option(metavar="NAME", help="auto, nuts, gibbs, svi, vb or map.")]
Chains = Annotated[int | None, Option(metavar="N", help="Chains to run (4).")]
Draws = Annotated[int | None, Option(metavar="N", help="Draws to keep from each chain (1000).")]
Warmup = Annotated[int | None, Option(metavar="N", help="Steps to discard from each chain.")]
Progress = Annotated[bool | None, Option(help="Show a bar. By default, only in a terminal.")]
Priors = Annotated[
    list[str] | None,
    Option(
        "--prior",
        metavar="NAME=VALUE",
        help="Set a prior or an option of the model: accuracy=0.8, or accuracy.CODER=0.95.",
    ),
]


def _read(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE...", help="Tables or exports of labels; - is standard input."),
    ],
    item: Annotated[
        list[str] | None, Option(metavar="COL", help="The item's column; repeat it for several.")
    ] = None,
    coder: Annotated[
        list[str] | None,
        Option(metavar="COL", help="The coder's column, or `file`; repeat it for a wide table's."),
    ] = None,
    label: Annotated[
        str | None, Option(metavar="COL", help="The label's column, or the question.")
    ] = None,
    gold: Annotated[str | None, Option(metavar="COL|FILE", help="Answers that only score.")] = None,
    known: Annotated[
        str | None, Option(metavar="COL|FILE", help="Answers to condition on.")
    ] = None,
    group: Annotated[str | None, Option(metavar="COL", help="Prevalence varies by this.")] = None,
    count: Annotated[str | None, Option(metavar="COL", help="Each pattern's count.")] = None,
    classes: Annotated[str | None, Option(metavar="A,B,...", help="Every class, in order.")] = None,
    missing: Annotated[
        list[str] | None, Option(metavar="TEXT", help="A value that means no label.")
    ] = None,
    repeats: Annotated[
        str | None, Option(metavar="HOW", help="keep, first, last or distinct.")
    ] = None,
    format: Annotated[
        str | None,
        Option(metavar="NAME", help="Overrule what is recognised: long, wide, votes, mturk..."),
    ] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="Such as cp1251.")] = None,
    empty: Annotated[
        str | None, Option(metavar="MEANING", help="For doccano's empty lists: unseen or none.")
    ] = None,
    kind: Annotated[str | None, Option(metavar="NAME", help="By default, the model's.")] = None,
    features: Annotated[Path | None, Option(metavar="FILE", help="A row for each item.")] = None,
) -> tuple[Any, dict[str, str]]:
    return examine(
        files,
        item=item or None,
        coder=coder[0] if coder and len(coder) == 1 else coder or None,
        label=label,
        gold=gold,
        known=known,
        group=group,
        count=count,
        classes=None if classes is None else comma_list(classes),
        missing=missing or None,
        repeats=repeats,
        format=format,
        sheet=sheet,
        encoding=encoding,
        empty=empty,
        kind=kind,
        features=features,
    )


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `data` parameter with the files and the options that read them.

    A command that takes `recognised` too is told what the files are, and shows the notices itself.
    """
    parameters = inspect.signature(command).parameters
    reading = inspect.signature(_read).parameters

    @functools.wraps(command)
    def with_data(**arguments: Any) -> None:
        arguments["kind"] = arguments["kind"] or _implied_kind(arguments)
        data, recognised = _read(**{name: arguments.pop(name) for name in reading})
        if "recognised" in parameters:
            return command(data=data, recognised=recognised, **arguments)
        for notice in data.notices:
            warn(notice)
        command(data=data, **arguments)

    own = [p for name, p in parameters.items() if name not in ("data", "recognised")]
    merged = sorted([*own, *reading.values()], key=lambda p: p.default is not p.empty)
    with_data.__signature__ = inspect.Signature(merged)  # type: ignore[attr-defined]
    with_data.__annotations__ = {parameter.name: parameter.annotation for parameter in merged}
    return with_data


def _implied_kind(arguments: dict[str, Any]) -> str | None:
    """The kind of data that the command's model, rule or saved fit takes."""
    if model := arguments.get("model"):
        return implied_kind(
            alma.models.resolve(model if isinstance(model, str) else model[0]).kinds
        )
    if saved := arguments.get("saved"):
        return alma.open_fit(saved).data.kind
    return implied_kind(kinds_of_rule(arguments.get("rule") or ""))


def comma_list(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def parse_priors(stated: list[str] | None) -> dict[str, Any]:
    """From `accuracy=0.8` and `strength.ann=20` to the mapping that `fit` takes."""
    priors: dict[str, Any] = {}
    for entry in stated or ():
        key, _, text = entry.rpartition("=")
        name, _, whose = key.partition(".")
        try:
            value = json.loads("0" + text if text.startswith(".") else text)
        except ValueError:
            value = None
        if not name or value is None:
            raise AlmaError(f"Cannot read --prior {entry!r}. Write it like accuracy=0.8.")
        if name in priors and not (whose and isinstance(priors[name], dict)):
            raise AlmaError(f"--prior sets {name} twice. Set it for all, or by name.")
        priors[name] = {**priors.get(name, {}), whose: value} if whose else value
    return priors
