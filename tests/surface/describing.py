"""Functions, tables and results as entries of a surface."""

import dataclasses
import inspect
from collections.abc import Iterator, Mapping

import pandas as pd

Entries = Iterator[tuple[str, str | list[str]]]

# Described in their own right, or where they are cheap.
_ELSEWHERE = ("data", "model", "modelled", "idata", "by_coder")


def signature(function, method=False) -> str:
    """Such as `data rule= * seed= **...`, in which `=` marks those that are optional."""
    parameters = list(inspect.signature(function).parameters.values())[method:]
    plain = inspect.Signature(
        [p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else 0)
         for p in parameters]
    )  # fmt: skip
    parts = str(plain)[1:-1].replace("=0", "=").split(", ")
    return " ".join(
        "**..." if part[:2] == "**" else "*..." if part[1:] and part[0] == "*" else part
        for part in parts
    )


def is_ours(cls) -> bool:
    return cls.__module__.partition(".")[0] == "alma_models"


def members(cls) -> list[str]:
    """Its public names, less those that it only inherits from another library."""
    names = {name for base in cls.__mro__ if is_ours(base) for name in vars(base)}
    if dataclasses.is_dataclass(cls):
        names |= {field.name for field in dataclasses.fields(cls)}
    return sorted(name for name in names if name[0] != "_")


def methods(owner, cls) -> Entries:
    for name in members(cls):
        member = getattr(cls, name, None)
        if inspect.isroutine(member) and callable(member):
            unbound = inspect.isfunction(inspect.getattr_static(cls, name))
            yield f"{owner}.{name}()", signature(member, unbound)


def described(owner, value) -> Entries:
    """A table's index and columns, a mapping's keys, or a result's attributes and theirs."""
    if isinstance(value, pd.DataFrame | pd.Series):
        index = f"index({', '.join(map(str, value.index.names))})"
        yield owner, [index, *map(str, getattr(value, "columns", ()))]
    elif isinstance(value, Mapping):
        yield owner, sorted(map(str, value))
    elif is_ours(type(value)):
        own = (name for name in getattr(value, "__dict__", ()) if name[0] != "_")
        names = sorted({*members(type(value)), *own})
        yield owner, names
        for name in names:
            if name not in _ELSEWHERE:
                yield from described(f"{owner}.{name}", getattr(value, name))


def variables(owner, idata) -> Entries:
    """Each group's variables with their dimensions, on either generation of ArviZ."""
    for group, dataset in groups(idata).items():
        dims = {name: ", ".join(array.dims) for name, array in dataset.data_vars.items()}
        named = [f"coordinate {name}" for name in sorted(dataset.coords)]
        yield f"{owner}.{group}", [f"{name}[{dims[name]}]" for name in sorted(dims)] + named


def groups(idata) -> dict:
    names = idata.children if hasattr(idata, "children") else idata.groups()
    return {name: idata[name] for name in sorted(names)}
