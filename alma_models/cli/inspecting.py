"""`alma inspect`."""

import re

import numpy as np

from alma_models.cli.app import app
from alma_models.cli.options import reads_files
from alma_models.data import Annotations, Data
from alma_models.errors import AlmaError
from alma_models.readers.reading import data_warnings
from alma_models.scoring.any_kind import agreement_of
from alma_models.text import printable

_KEYWORD = re.compile(r"\b([a-z]+)=(?:'([\w./]+)')?")


@app.command("inspect")
@reads_files
def inspect_files(data: Data, recognised: dict[str, str]) -> None:
    """Show how files are read: their format, sizes, what is dropped, and the agreement."""
    facts = {"Files": data.source} | recognised | {"Read": str(data)}
    if isinstance(data, Annotations):
        facts |= _class_facts(data)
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
    try:
        found, _ = agreement_of(data)
    except AlmaError as error:
        return str(error)
    if data.kind != "ratings":
        return str(found)
    alpha, low, high = found.coefficients.loc["krippendorff_alpha"]
    if np.isnan(alpha):
        return "Agreement is undefined: no ratings of one item by two coders, or none differ."
    return f"Krippendorff's interval alpha is {alpha:.2f} (90% interval {low:.2f} to {high:.2f})."


def _class_facts(data: Annotations) -> dict[str, str]:
    usage = data.usage()
    used = [f"{name} ({n:,})" for name, n in zip(data.classes, usage.sum(axis=0), strict=True)]
    facts = {"Classes": ", ".join(used[:20]) + (", ..." if len(used) > 20 else "")}
    facts["Labels per item"] = _spread(data.labels_per_item())
    return facts if data.anonymous else facts | {"Labels per coder": _spread(usage.sum(axis=1))}


def _spread(numbers: np.ndarray) -> str:
    if numbers.min() == numbers.max():
        return f"{numbers[0]:,}"
    return f"{numbers.min():,} to {numbers.max():,}, median {np.median(numbers):,.0f}"


def _as_flags(message: str) -> str:
    return _KEYWORD.sub(lambda found: f"--{found[1]} {found[2] or ''}".rstrip(), message)
