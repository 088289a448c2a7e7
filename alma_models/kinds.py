"""Finding the code for a kind of data.

Each layer that treats kinds differently has a package with a module for each kind, so a new kind
changes no shared file. `docs/architecture.md` lists what those modules define.
"""

import importlib
import pkgutil
from typing import Any

from alma_models.errors import AlmaError


def kinds_in(package: str) -> list[str]:
    """The kinds for which a package, such as `readers.kinds`, has a module."""
    found = pkgutil.iter_modules(importlib.import_module(f"alma_models.{package}").__path__)
    return sorted((module.name for module in found), key=lambda name: (name != "classes", name))


def for_kind(package: str, kind: str, needed_by: str = "This") -> Any:
    """A package's module for a kind."""
    if kind not in (offered := kinds_in(package)):
        raise AlmaError(
            f"{needed_by} does not apply to {kind}. It takes data of the kinds: "
            f"{', '.join(offered)}."
        )
    return importlib.import_module(f"alma_models.{package}.{kind}")
