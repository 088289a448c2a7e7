"""Running a command: a mistake is one message and status 2, and notices go to stderr."""

import atexit
import gc
import importlib
import os
import pkgutil
import re
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

from alma_models.cli import fitting
from alma_models.cli.app import app
from alma_models.cli.options import READING
from alma_models.errors import AlmaError, AlmaWarning, UnreliableFitWarning
from alma_models.text import printable

_FLAGS = {name: name.replace("_", "-") for name in (*READING, "method", "device", "unit", "top")}
_FLAGS |= {"start": "span-start", "end": "span-end", "coders": "coders"}
_KEYWORD = re.compile(rf"\b({'|'.join(_FLAGS)})=(?:'([\w./]+)')?")


def main(arguments: Sequence[str] | None = None) -> None:
    """The `alma` command."""
    atexit.register(gc.freeze)  # or Python spends a tenth of a short run collecting JAX's objects
    _find_commands()
    with warnings.catch_warnings():
        warnings.simplefilter("always", AlmaWarning)
        warnings.showwarning = partial(_show, set())
        try:
            app(args=arguments, prog_name="alma")
        except AlmaError as error:
            _say("Error", error)
            sys.exit(2)
        except BrokenPipeError:  # the reader, such as `head`, has had enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _find_commands() -> None:
    """Each module beside this one adds its own."""
    for module in pkgutil.iter_modules([os.path.dirname(fitting.__file__)]):
        if not module.name.startswith("_"):
            importlib.import_module(f"{__package__}.{module.name}")


def _show(said: set[str], message: Warning | str, category: type[Warning], *_: Any) -> None:
    is_notice = issubclass(category, AlmaWarning) and category is not UnreliableFitWarning
    if not (is_notice and str(message) in said):  # several tables can give the same notice
        _say("Notice" if is_notice else "Warning", message)
    said.add(str(message))


def _say(kind: str, message: object) -> None:
    """Messages name Python's keywords as remedies; here those are flags."""
    as_flags = _KEYWORD.sub(
        lambda found: f"--{_FLAGS[found[1]]} {found[2] or ''}".rstrip(), str(message)
    )
    print(f"{kind}: {printable(as_flags.replace('priors=', '--prior'))}", file=sys.stderr)
