"""`alma inspect`."""

import re

from alma_models.cli.app import app
from alma_models.cli.options import reads_files
from alma_models.data import Data
from alma_models.errors import AlmaError
from alma_models.kinds.registry import kind_of
from alma_models.reading import data_warnings
from alma_models.text import printable

_KEYWORD = re.compile(r"\b([a-z]+)=(?:'([\w./]+)')?")


@app.command("inspect")
@reads_files
def inspect_files(data: Data, recognised: dict[str, str]) -> None:
    """Show how files are read: their format, sizes, what is dropped, and the agreement."""
    facts = {"Files": data.source} | recognised | {"Read": str(data)}
    facts |= kind_of(data).describe(data)
    if len(data.gold):
        facts["Gold answers"] = f"{len(data.gold):,}"
    dropped = (f"{number:,} with {reason}" for reason, number in data.dropped.items())
    facts["Dropped"] = ", ".join(dropped) or "nothing"
    width = max(map(len, facts))
    print("\n".join(printable(f"{name:<{width}}  {fact}") for name, fact in facts.items()))
    print(f"\n{_agreement(data)}")
    counted = tuple(f" with {reason}." for reason in data.dropped)
    notices = [n for n in data.notices if not (n.startswith("Dropped ") and n.endswith(counted))]
    remarks = [f"Notice: {notice}" for notice in notices]
    remarks += [f"Warning: {doubt}" for doubt in data_warnings(data)]
    if remarks:
        print("", *(printable(_as_flags(remark)) for remark in remarks), sep="\n")


def _agreement(data: Data) -> str:
    kind = kind_of(data)
    try:
        return kind.agreement_text(kind.agreement(data)[0])
    except AlmaError as error:
        return str(error)


def _as_flags(message: str) -> str:
    return _KEYWORD.sub(lambda found: f"--{found[1]} {found[2] or ''}".rstrip(), message)
