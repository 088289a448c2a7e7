"""Telling how tags are written, and turning them into BIO."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from alma_models.data.classes import code_labels
from alma_models.data.names import factorize
from alma_models.data.tags import OUTSIDE, SCHEMES, parse_tag
from alma_models.errors import AlmaError, require_choice
from alma_models.text import listed

_NO_TAG = {"", "?", "_", "nan"}


class Written(NamedTuple):
    """Tags as they came: each one's letter, "" where there is none, and its type or -1."""

    letter: np.ndarray
    type: np.ndarray

    def take(self, rows: np.ndarray) -> "Written":
        return Written(self.letter[rows], self.type[rows])


def parse_tags(
    cells: pd.Series,
    declared: Sequence[Hashable] | None,
    missing: Sequence[Hashable],
    scale: Sequence[Hashable],
) -> tuple[Written, pd.Index, list[str]]:
    """The tags, the types of span, and notices about spellings that were merged."""
    codes, values = factorize(cells)
    absent = _NO_TAG | {str(value).strip().casefold() for value in missing}
    parsed = [("", "") if str(v).strip().casefold() in absent else parse_tag(v) for v in values]
    bare = [name for letter, name in parsed if name and not letter]
    if bare and any(letter not in ("", "O") and name for letter, name in parsed):
        raise AlmaError(
            f"The labels {listed(bare)} are not tags such as O, B-PER and I-PER, as others are. "
            "Correct them, or list them in missing= if they mean no label."
        )
    letter = np.array([*(letter or "I" * bool(name) for letter, name in parsed), ""])
    marks = ~np.isin(letter, ["", "O"])
    names = [name or "span" for _, name in parsed]
    if declared is not None:
        declared = list(dict.fromkeys(filter(None, (parse_tag(tag)[1] for tag in declared))))
    tags = (tag for tag in scale if str(tag).strip().casefold() not in absent)
    ordered = [name for _, name in map(parse_tag, tags) if name]
    spelling = pd.Series(np.array([*names, None], object)[codes]).where(marks[codes])
    types, found, notices = code_labels(spelling, declared, (), ordered)
    unnamed = marks.any() and not any(name for _, name in parsed)
    return Written(letter[codes], types), pd.Index([""]) if unnamed else found, notices


def find_scheme(tags: Written, opens: np.ndarray, stated: str | None) -> str:
    """The scheme that was stated, if the tags allow it, or else the one that they show."""
    letters = set(np.unique(tags.letter)) - {"", "O"}
    if stated is not None:
        require_choice("scheme", stated := str(stated).upper().replace("IOB2", "BIO"), SCHEMES)
        if strange := letters - set(stated):
            raise AlmaError(
                f"{stated} has no tags that start with {listed(sorted(strange))}. "
                "Check scheme=, or leave it out."
            )
        return stated
    if letters & set("LUES"):
        return "BILOU" if letters & set("LU") else "BIOES"
    if "B" not in letters:
        return "IO" if letters else "BIO"
    fresh = (tags.type >= 0) & ~_same_type(tags, opens)
    return "BIO" if (tags.letter[fresh] == "B").any() else "IOB1"


def as_bio(tags: Written, opens: np.ndarray, scheme: str) -> tuple[np.ndarray, np.ndarray]:
    """The BIO codes, with -1 for none, and whether each tag breaks the scheme.

    Only in BIO itself is an illegal I kept as it is, for models to learn who makes such moves.
    """
    letter, marked = tags.letter, tags.type >= 0
    same = _same_type(tags, opens)
    starts, broken = np.isin(letter, list("BUS")), np.zeros(len(letter), bool)
    if scheme == "BIO":
        broken = marked & ~starts & ~same
    elif scheme in ("IO", "IOB1"):
        broken, starts = starts & ~same, starts | ~same
    else:
        unfinished = np.isin(letter, list("BI"))
        continues = same & ~starts & np.roll(unfinished, 1)
        broken = (marked & ~starts & ~continues) | (unfinished & ~np.append(continues[1:], False))
        starts = ~continues
    codes = np.where(marked, 2 * tags.type + 2 - starts, np.where(letter == "O", OUTSIDE, -1))
    return codes.astype(np.int32), broken


def _same_type(tags: Written, opens: np.ndarray) -> np.ndarray:
    return ~opens & (tags.type >= 0) & (tags.type == np.roll(tags.type, 1))
