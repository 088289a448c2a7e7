"""What the package raises and warns with."""

import difflib
import inspect
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from pathlib import Path


class AlmaError(ValueError):
    """Something that the user can put right. The message names the cause and the remedy."""


class AlmaWarning(UserWarning):
    """Something that the user should know, such as rows that were dropped."""


class UnreliableFitWarning(AlmaWarning):
    """A result that failed its checks."""


Notice = tuple[str, type[AlmaWarning]]
_gathered: ContextVar[list[Notice] | None] = ContextVar("gathered", default=None)


@contextmanager
def gathering() -> Iterator[list[Notice]]:
    """Collect what `warn` would say. Unlike `catch_warnings`, it leaves other threads alone."""
    notices: list[Notice] = []
    token = _gathered.set(notices)
    try:
        yield notices
    finally:
        _gathered.reset(token)


def warn(message: str, category: type[AlmaWarning] = AlmaWarning) -> None:
    """Warn, pointing at the first caller outside the package."""
    if (notices := _gathered.get()) is not None:
        return notices.append((message, category))
    package = str(Path(__file__).parent)
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def require_choice(what: str, value: object, choices: Collection[str]) -> None:
    """Refuse a name that is not among `choices`, suggesting the nearest."""
    if isinstance(value, str) and value in choices:
        return
    nearest = difflib.get_close_matches(str(value), choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    remedy = f"Choose from: {', '.join(choices)}." if choices else "There are none to choose from."
    raise AlmaError(f"Unknown {what} {value!r}.{hint} {remedy}")


def require_whole(what: str, value: object, least: int) -> None:
    """Refuse anything but a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise AlmaError(f"{what} must be a whole number of at least {least}, not {value!r}.")


def require_options(owner: str, given: Iterable[str], function: Callable[..., object]) -> None:
    """Refuse any option that is not a keyword-only parameter of `function`."""
    parameters = inspect.signature(function).parameters.values()
    accepted = [entry.name for entry in parameters if entry.kind is entry.KEYWORD_ONLY]
    for name in given:
        require_choice(f"option of {owner}", name, accepted)
