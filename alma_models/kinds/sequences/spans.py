"""Spans given by their characters, turned into tokens and tags."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter
from typing import Any

import pandas as pd

from alma_models.errors import AlmaError
from alma_models.readers.base import Tokenizer
from alma_models.readers.rows import note_dropped
from alma_models.text import counted, listed

_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")  # Chinese and Japanese


def tokenize(text: str) -> list[tuple[int, int]]:
    """Runs of letters, marks and digits, and each other visible character alone."""

    def role(char: str) -> str:
        if char.isspace():
            return " "
        return "w" if unicodedata.category(char)[0] in "LMNC" and not _UNSPACED.match(char) else "."

    roles = text.translate({ord(char): role(char) for char in set(text)})
    return [found.span() for found in re.finditer(r"w+|\.", roles)]


def tagged_tokens(
    spans: pd.DataFrame, tokenizer: Tokenizer, notices: list[str]
) -> tuple[pd.DataFrame, dict[str, int]]:
    """From sequence, text, coder, start, end and label: a row per token and coder, and how many
    spans were dropped for each reason. A row with no span says that its coder marked nothing."""
    named = spans.dropna(subset=["sequence", "coder"])
    dropped = Counter({"no sequence or coder": len(spans) - len(named)})
    widened: list[str] = []
    documents: dict[Any, tuple[set[str], dict[Any, list[Any]]]] = {}
    for sequence, text, coder, *span in named.itertuples(index=False):
        texts, by_coder = documents.setdefault(sequence, (set(), {}))
        texts.update([] if pd.isna(text) else [str(text)])
        by_coder.setdefault(coder, []).extend([] if pd.isna(span).all() else [span])

    rows = []
    for sequence, (texts, by_coder) in documents.items():
        if len(texts) > 1:
            raise AlmaError(
                f"The sequence {listed([sequence])} has several texts: {listed(sorted(texts), 2)}. "
                "Give each text its own name, or check sequence=."
            )
        text = "".join(texts)
        tokens = list(tokenizer(text))
        for coder, marked in by_coder.items():
            tags = _tags(text, tokens, marked, dropped, widened)
            rows += [
                (sequence, place, text[start:end], start, end, coder, tag)
                for place, ((start, end), tag) in enumerate(zip(tokens, tags, strict=True))
            ]
        if not tokens:
            notices.append(f"Left out the sequence {listed([sequence])}, which has no text.")
    counts = note_dropped(dropped, notices, "span")
    if widened:
        notices.append(
            f"Widened {counted(len(widened), 'span')} that began or ended inside a token: "
            f"{listed(widened)}. For other tokens, set tokenizer=."
        )
    columns = ["sequence", "position", "token", "char_start", "char_end", "coder", "label"]
    return pd.DataFrame(rows, columns=columns), counts


def _tags(
    text: str,
    tokens: list[tuple[int, int]],
    marked: list[Any],
    dropped: Counter[str],
    widened: list[str],
) -> list[str]:
    """One coder's tags. Of spans that overlap, the longest is kept."""
    starts, ends = [start for start, _ in tokens], [end for _, end in tokens]
    found = []
    for start, end, label in marked:
        if not 0 <= start < end <= len(text):
            dropped["offsets outside the text"] += 1
        elif (first := bisect_right(ends, start)) >= (stop := bisect_left(starts, end)):
            dropped["no token"] += 1
        elif pd.isna(label):
            dropped["no label"] += 1
        else:
            found.append((first - stop, first, stop, str(label)))
            if starts[first] < start or ends[stop - 1] > end:
                widened.append(text[int(start) : int(end)])
    dropped["the same tokens and label as another"] += len(found) - len(set(found))
    tags = ["O"] * len(tokens)
    for _, first, stop, label in sorted(set(found)):
        if set(tags[first:stop]) != {"O"}:
            dropped["an overlap with another of its coder's"] += 1
        else:
            tags[first:stop] = [f"B-{label}", *[f"I-{label}"] * (stop - first - 1)]
    return tags
