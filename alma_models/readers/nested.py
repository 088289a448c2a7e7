"""JSON nested as coder to item to label, or item to coder to label."""

from collections.abc import Sequence

import pandas as pd

from alma_models.errors import AlmaError
from alma_models.readers.columns import CODER_LIKE
from alma_models.readers.records import Log, Long, Request, Sheet
from alma_models.readers.stacking import FILE, stack
from alma_models.text import counted, listed

_REMARKS = r"(?i)_?(comments?|notes?|remarks?|meta|metadata|info|gold|truth)"
_ITEM_LIKE = r"(?i)(item|task|question|example|sample|doc|image|img|q)\w*?[\W_]*\d"


def orientation(sheets: Sequence[Sheet], log: Log) -> str:
    """Which keys are the coders: those named like coders, or else those that are far fewer."""
    table = stack(sheets)
    outer, inner = (pd.Index(table[level].unique(), dtype="str") for level in ("outer", "inner"))
    lean = _like_coders(outer) - _like_coders(inner)
    if abs(lean) < 0.5 and max(len(outer), len(inner)) < 2 * min(len(outer), len(inner)):
        raise AlmaError(
            f"Cannot tell whether the outer keys, {listed(outer, 3)}, are coders or items. "
            "Set format='by_coder' or format='by_item'."
        )
    by_coder = lean > 0 if abs(lean) >= 0.5 else len(outer) < len(inner)
    chosen, other = ("by_coder", "by_item") if by_coder else ("by_item", "by_coder")
    log.note(
        f"Took the {counted(len(outer), 'outer key')}, such as {listed(outer[:2])}, for "
        f"{'coders' if by_coder else 'items'}. If they are not, set format='{other}'."
    )
    return chosen


def convert(sheets: Sequence[Sheet], format: str, request: Request, log: Log) -> Long:
    for sheet in sheets:
        if sheet.shape != "nested":
            raise AlmaError(f"{sheet.name} is not JSON nested by keys. Check format=.")
    if request.roles:
        raise AlmaError(
            f"Nested JSON has no columns, so leave out {next(iter(request.roles))}=, "
            "or give it the path of a file."
        )
    names = ["coder", "item"] if format == "by_coder" else ["item", "coder"]
    table = stack(sheets).drop(columns=FILE).set_axis([*names, "label"], axis=1)
    for role in names:
        keys = table[role].cat.categories
        if len(odd := keys[keys.str.fullmatch(_REMARKS)]):
            log.note(f"Took {listed(odd)} for {role}s. If such keys hold no labels, remove them.")
    return Long(table, {})


def _like_coders(names: pd.Index) -> float:
    """From 1 if all are named like coders, to -1 if all are named like items."""
    like = names.str.match(CODER_LIKE).mean() - names.str.match(_ITEM_LIKE).mean()
    return float(like) if len(names) else 0.0
