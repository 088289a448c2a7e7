"""Results in the column formats that taggers and coreference scorers read."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from alma_models.data.entities import NO_ENTITY
from alma_models.data.mentions import Mentions
from alma_models.data.names import id_text, locate
from alma_models.data.tags import SCHEMES, written
from alma_models.errors import AlmaError, require_choice
from alma_models.files import StrPath, replacing
from alma_models.text import listed
from alma_models.unused import not_used

Tokens = Mapping[Hashable, Sequence[Sequence[str]]] | Sequence[Sequence[str]]


def write_conll(
    result: Any,
    path: StrPath,
    data: Mentions | None = None,
    *,
    scheme: str | None = None,
    tokens: Tokens | None = None,
) -> None:
    """Write the consensus on sequences as CoNLL columns, or that on mentions as CoNLL-2012.

    Parameters
    ----------
    result : Fit or Consensus
    path : path
    data : mentions, optional
        Where the mentions are. For a fit, by default what was fitted.
    scheme : {"BIO", "IOB1", "BILOU", "BIOES", "IO"}, optional
        For sequences. By default the one in which they were read.
    tokens : list of sentences, or a mapping of them by document, optional
        For mentions. Without it, each token is written as a dash.
    """
    labels = getattr(result, "labels", pd.DataFrame())
    if "token" in labels:
        not_used(
            "a result of sequences holds its own text",
            data=data is not None,
            tokens=tokens is not None,
        )
        text = _tagged(labels, result.probabilities.columns, scheme)
    elif "entity" in labels:
        not_used("mentions have no tags", scheme=scheme)
        text = _coreference(labels, getattr(result, "data", None) if data is None else data, tokens)
    else:
        raise AlmaError("write_conll needs a fit or a consensus of sequences, or of mentions.")
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def _cell(text: object) -> str:
    return "_".join(str(text).split()) or "_"


def _tagged(labels: pd.DataFrame, tags: pd.Index, scheme: str | None) -> str:
    scheme = scheme or next((name for name in SCHEMES if name.lower() in labels), "BIO")
    require_choice("scheme", scheme := scheme.upper(), SCHEMES)
    opens = np.diff(labels.index.codes[0], prepend=-1) != 0
    spelt = written(tags.get_indexer(labels["label"]), opens, tags, scheme)
    lines = zip(np.append(opens[1:], True), labels["token"], spelt, strict=True)
    return "".join(
        f"{_cell(token)} {_cell(tag)}\n" + "\n" * int(last) for last, token, tag in lines
    )


def _coreference(labels: pd.DataFrame, data: Mentions | None, tokens: Tokens | None) -> str:
    if not isinstance(data, Mentions) or data.places is None:
        raise AlmaError(
            "CoNLL-2012 needs to know where each mention is. Read the data with start= and end=, "
            "and pass them: write_conll(result, path, data)."
        )
    row = locate(data.items, labels.index)
    entity = np.where(row < 0, NO_ENTITY, labels["entity"].to_numpy()[row])
    names = data.items.get_level_values(0) if data.items.nlevels > 1 else "document"
    table = pd.DataFrame(data.places._asdict()).assign(entity=entity, document=names)
    if (empty := (table["end"] <= table["start"]).to_numpy()).any():
        raise AlmaError(
            f"The mentions {listed(data.items[empty])} do not end after they start. Give as the "
            "end the token after the last."
        )
    by_name = {id_text(k): v for k, v in tokens.items()} if isinstance(tokens, Mapping) else None
    parts = []
    for name, mentions in table.groupby("document", sort=False):
        text: Any = tokens if by_name is None else by_name.get(id_text(name), [])
        parts.append(_document(_cell(name), mentions, text))
    return "".join(parts)


def _document(name: str, mentions: pd.DataFrame, text: Sequence[Sequence[str]] | None) -> str:
    needed = mentions.groupby("sentence")["end"].max()
    if text is None:
        text = [["-"] * needed.get(place, 1) for place in range(needed.index.max() + 1)]
    if any(place >= len(text) or end > len(text[place]) for place, end in needed.items()):
        raise AlmaError(f"The tokens of {name} end before its mentions do. Give all its sentences.")
    # Brackets close before others open, and a longer mention's lie outside a shorter one's.
    marks = defaultdict(list)
    referring = mentions[mentions["entity"] != NO_ENTITY]
    for sentence, start, end, entity in referring.iloc[:, :4].to_numpy().tolist():
        if end - start == 1:
            marks[sentence, start].append((1, 0, f"({entity})"))
        else:
            marks[sentence, start].append((2, -end, f"({entity}"))
            marks[sentence, end - 1].append((0, -start, f"{entity})"))
    lines = [f"#begin document ({name}); part 000"]
    for sentence, words in enumerate(text):
        for place, word in enumerate(words):
            chains = "|".join(mark for *_, mark in sorted(marks[sentence, place])) or "-"
            lines.append("\t".join([name, "0", str(place), _cell(word), *"-*----*", chains]))
        lines.append("")
    return "\n".join([*lines, "#end document\n"])
