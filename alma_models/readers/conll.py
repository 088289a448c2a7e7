"""CoNLL columns: a token and its tags on each line, and a blank line between sequences."""

import difflib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from alma_models.errors import AlmaError
from alma_models.text import counted, listed

Lines = list[list[str]]  # of one sequence: each line's cells


def read_conll(texts: dict[Path, str], notices: list[str]) -> pd.DataFrame:
    """A row per token, and a column of tags per coder.

    One file has a column for each coder, numbered from 1. Of several, each is one coder's, with the
    tags in its last column, and is aligned with the first.
    """
    parsed = {path: parse(text, path, notices) for path, text in texts.items()}
    (first, reference), *others = parsed.items()
    table = token_table(reference)
    if not others:
        cells = pd.DataFrame([line[1:] for lines in reference for line in lines])
        return table.join(cells.rename(columns=lambda place: str(place + 1)))
    names = [path.stem for path in parsed]
    if len({*names, *table.columns}) < len(names) + table.shape[1]:
        names = [str(path) for path in parsed]
    for name, (path, sequences) in zip(names, parsed.items(), strict=True):
        table[name], lost = aligned_tags(reference, sequences, f"{path} and {first}")
        if lost:
            notices.append(f"Dropped {counted(lost, 'tag')} of {name}, whose tokens did not align.")
    return table


def parse(text: str, name: object, notices: list[str]) -> list[Lines]:
    """The sequences of a file. A line whose token is empty is dropped."""
    sequences: list[Lines] = [[]]
    nameless = 0
    for line in text.replace("\r\n", "\n").replace("\r", "\n").split("\n"):
        cells = [cell.strip() for cell in line.split("\t")] if "\t" in line else line.split()
        if not any(cells) or cells[0] == "-DOCSTART-":
            sequences.append([])
        elif line[0].isspace() and (len(cells) == 1 or not cells[0]):
            nameless += 1
        else:
            sequences[-1].append(cells)
    if nameless:
        notices.append(f"Dropped {counted(nameless, 'line')} of {name} with no token.")
    sequences = [lines for lines in sequences if lines]
    widths = pd.Series([len(line) for lines in sequences for line in lines])
    if widths.nunique() != 1:
        odd = [" ".join(c) for lines in sequences for c in lines if len(c) != widths.mode()[0]]
        raise AlmaError(
            f"{name} is not in CoNLL columns: the lines [{listed(odd, 3)}] differ in width from "
            "the rest. Give every line a token and the same number of tags, with ? for none."
        )
    return sequences


def token_table(sequences: list[Lines]) -> pd.DataFrame:
    """The columns sequence, position and token, counted from 0."""
    rows = [(s, p, line[0]) for s, lines in enumerate(sequences) for p, line in enumerate(lines)]
    return pd.DataFrame(rows, columns=["sequence", "position", "token"])


def aligned_tags(
    reference: list[Lines], sequences: list[Lines], between: str
) -> tuple[list[str | None], int]:
    """For each token of `reference`, the last cell of its match; and how many had no match."""
    if len(sequences) != len(reference):
        raise AlmaError(
            f"{between} hold {len(sequences):,} and {len(reference):,} sequences. Give them the "
            "same ones in the same order, with ? for tags that were not given."
        )
    tags: list[str | None] = []
    lost = 0
    for wanted, lines in zip(reference, sequences, strict=True):
        match = align([line[0] for line in wanted], [line[0] for line in lines])
        tags += [lines[place][-1] if place >= 0 else None for place in match]
        lost += len(lines) - int((match >= 0).sum())
    if 2 * lost > sum(map(len, sequences)):
        raise AlmaError(f"{between} have different texts. Give each the same sequences, in order.")
    return tags, lost


def align(wanted: Sequence[str], given: Sequence[str]) -> np.ndarray:
    """For each wanted token, its place among those given, or -1.

    Tokens that differ between the same neighbours are paired in order if they look alike.
    """
    if wanted == given:
        return np.arange(len(wanted))
    match = np.full(len(wanted), -1)
    matcher = difflib.SequenceMatcher(None, wanted, given, autojunk=False)
    for _, start, stop, first, last in matcher.get_opcodes():
        for own, other in zip(range(start, stop), range(first, last), strict=False):
            a, b = wanted[own].casefold(), given[other].casefold()
            if a in b or b in a or difflib.SequenceMatcher(None, a, b).ratio() >= 0.5:
                match[own] = other
    return match
