"""From columns of tokens and tags to validated `Sequences`, counting every row that is left out."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from alma_models.data.annotations import NO_ANSWER, Codes
from alma_models.data.names import code_keys, code_names
from alma_models.data.schemes import Written, as_bio, find_scheme, parse_tags
from alma_models.data.sequences import Sequences, Text, broken_moves, runs
from alma_models.data.tags import preceding, tag_names
from alma_models.errors import AlmaError, require_choice
from alma_models.text import counted, listed

ANSWERS = ("gold", "known")


def build_sequences(
    table: pd.DataFrame,
    *,
    scheme: str | None = None,
    classes: Sequence[Hashable] | None = None,
    missing: Sequence[Hashable] = (),
    scale: Sequence[Hashable] = (),
    repeats: str = "distinct",
    source: str = "",
) -> Sequences:
    """Code and check a table of sequence, position, token, coder and label, which may also have
    gold, known, char_start and char_end. A row without a label still adds its token."""
    require_choice("repeats option", repeats, ("distinct", "first", "last"))
    item, items = code_keys(table[["sequence", "position"]].astype({"position": float}))
    if not len(items):
        raise AlmaError(f"{source or 'The table'} has no tokens. Check sequence= and position=.")
    items = items.set_levels(items.levels[1].astype(np.int64), level=1)
    opens = np.diff(items.codes[0], prepend=-1) != 0
    coder, coders = code_names(table["coder"])
    roles = ["label", *(role for role in ANSWERS if role in table)]
    cells = pd.concat([table[role].astype(object) for role in roles], ignore_index=True)
    tags, types, notices = parse_tags(cells, classes, missing, scale)

    tagged = tags.letter[: len(table)] != ""
    rows = np.flatnonzero(tagged & (item >= 0) & (coder >= 0))
    kept = _one_each(rows, item, coder, tags, repeats, items)
    dropped = {
        "no sequence or position": int((item < 0).sum()),
        "no coder": int((tagged & (item >= 0) & (coder < 0)).sum()),
        "no label": int((~tagged & (item >= 0) & (coder >= 0)).sum()),
        "a repeated label": len(rows) - len(kept),
    }
    dropped = {reason: number for reason, number in dropped.items() if number}
    notices += [f"Dropped {counted(n, 'row')} with {reason}." for reason, n in dropped.items()]
    active, who = np.unique(coder[kept], return_inverse=True)
    order, starts = runs(item[kept], who, opens)
    answers = {
        role: _by_token(tags, place * len(table), item, items, role)
        for place, role in enumerate(roles[1:], 1)
    }
    if len(kept) or "gold" not in answers:
        scheme = find_scheme(tags.take(kept[order]), starts, scheme)
    else:
        scheme = find_scheme(answers["gold"], opens, scheme)
    label = np.empty(len(kept), np.int32)
    label[order], broken = as_bio(tags.take(kept[order]), starts, scheme)
    if illegal := int(broken.sum()):
        notices.append(f"Kept {counted(illegal, 'tag')} that {scheme} does not allow there.")
    if scheme in ("IO", "IOB1"):
        notices.append(f"Read the tags as {scheme}. If they are not, set scheme=.")

    none = np.full(len(items), NO_ANSWER, np.int32)
    gold, known = (as_bio(answers[r], opens, scheme)[0] if r in answers else none for r in ANSWERS)
    if "known" in answers and scheme != "BIO":
        known = _after_gaps(known, answers["known"].letter, opens, scheme, items)
    if (impossible := broken_moves(known, opens)).any():
        raise AlmaError(
            f"The known tags of {listed(items[impossible])} continue no span. Start each with B."
        )
    per_token = gold, known, np.ones(len(items), np.int64), np.zeros_like(none)
    return Sequences(
        items=items,
        coders=coders[active].rename("coder"),
        classes=tag_names(types),
        codes=Codes(item[kept], who.astype(np.int32), label, *per_token),
        text=_text(table, item, items),
        scheme=scheme,
        illegal=illegal,
        source=source,
        notices=tuple(notices),
        dropped=dropped,
    )


def _after_gaps(
    known: np.ndarray, letter: np.ndarray, opens: np.ndarray, scheme: str, items: pd.Index
) -> np.ndarray:
    """A known tag that follows an unknown one was taken for a start, and need not be."""
    doubtful = (preceding(known, opens) == NO_ANSWER) & np.isin(letter, list("ILE"))
    if scheme in ("IO", "IOB1") and doubtful.any():
        raise AlmaError(
            f"In {scheme}, the known tags of {listed(items[doubtful])} may start a span or "
            "continue one. Give the tag of the token before each too."
        )
    return known + doubtful


def _one_each(
    rows: np.ndarray,
    item: np.ndarray,
    coder: np.ndarray,
    tags: Written,
    repeats: str,
    items: pd.Index,
) -> np.ndarray:
    """The rows sorted by token and coder, with one for each."""
    rows = rows[np.lexsort((-rows if repeats == "last" else rows, coder[rows], item[rows]))]
    again = (np.diff(item[rows], prepend=-1) == 0) & (np.diff(coder[rows], prepend=-1) == 0)
    letter, types = tags.take(rows)
    differs = again & ((letter != np.roll(letter, 1)) | (types != np.roll(types, 1)))
    if repeats == "distinct" and differs.any():
        raise AlmaError(
            f"A coder gave two different tags to the tokens {listed(items[item[rows[differs]]])}. "
            "Keep one of each by setting repeats= to 'first' or 'last'."
        )
    return rows[~again]


def _by_token(tags: Written, first: int, item: np.ndarray, items: pd.Index, role: str) -> Written:
    own = tags.take(np.arange(first, first + len(item)))
    rows = np.flatnonzero((own.letter != "") & (item >= 0))
    result = Written(np.full(len(items), "", "U1"), np.full(len(items), -1))
    for per_token, per_row in zip(result, own, strict=True):
        _spread(per_token, per_row, rows, item, items, f"{role} tag")
    return result


def _text(table: pd.DataFrame, item: np.ndarray, items: pd.Index) -> Text:
    spelt = table["token"].astype(object).where(table["token"].notna(), "").map(str)
    codes, names = pd.factorize(np.append(spelt.to_numpy(object), ""), sort=True)
    word = np.zeros(len(items), np.int32)
    _spread(word, codes, np.flatnonzero((codes[:-1] > 0) & (item >= 0)), item, items, "token")
    used, code = np.unique(word, return_inverse=True)
    offsets = None
    if "char_start" in table:
        offsets = np.zeros((len(items), 2), np.int64)
        offsets[item] = table[["char_start", "char_end"]].to_numpy()
    return Text(code.astype(np.int32), pd.Index(names[used]), np.bincount(code), offsets)


def _spread(
    per_token: np.ndarray,
    per_row: np.ndarray,
    rows: np.ndarray,
    item: np.ndarray,
    items: pd.Index,
    what: str,
) -> None:
    per_token[item[rows]] = per_row[rows]
    if (conflict := per_token[item[rows]] != per_row[rows]).any():
        raise AlmaError(
            f"The places {listed(items[np.unique(item[rows[conflict]])])} have more than one "
            f"{what}. Check sequence= and position=. If coders cut the text differently, give "
            "their spans by character, or a CoNLL file each, and they will be aligned."
        )
