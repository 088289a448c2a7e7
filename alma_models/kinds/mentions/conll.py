"""Entities in the format of CoNLL-2012, which coreference scorers read."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from alma_models.data.base import Data
from alma_models.data.entities import NO_ENTITY
from alma_models.data.mentions import Mentions
from alma_models.data.names import id_text, locate
from alma_models.errors import AlmaError
from alma_models.kinds.base import Tokens
from alma_models.text import as_cell, listed


def coreference_columns(labels: pd.DataFrame, data: Data | None, tokens: Tokens | None) -> str:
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
        parts.append(_document(as_cell(name), mentions, text))
    return "".join(parts)


def _document(name: str, mentions: pd.DataFrame, text: Sequence[Sequence[str]] | None) -> str:
    needed = mentions.groupby("sentence")["end"].max()
    if text is None:
        text = [["-"] * needed.get(place, 1) for place in range(needed.index.max() + 1)]
    ends = zip(needed.index, needed, strict=True)
    if any(place >= len(text) or end > len(text[place]) for place, end in ends):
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
            lines.append("\t".join([name, "0", str(place), as_cell(word), *"-*----*", chains]))
        lines.append("")
    return "\n".join([*lines, "#end document\n"])
