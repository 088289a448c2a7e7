"""ezCoref (Gupta et al. 2023, MIT): each coder's clusters of the mentions that the gold has too."""

import json
from pathlib import Path
from typing import Any

import pandas as pd


def ezcoref(folder: Path) -> tuple[pd.DataFrame, dict[str, list[list[str]]]]:
    """A row per mention and coder, and each passage's sentences.

    Passages with an offset out of range are left out. Where a mention is given several entities,
    the first counts.
    """
    rows, tokens = [], {}
    for path in sorted((folder / "annotations").glob("*/*.json")):
        gold = json.loads((folder / "gold_data" / path.parent.name / path.name).read_text())
        sentences = gold["sentences"] if isinstance(gold, dict) else gold
        true: dict[tuple[int, ...], int] = {}
        for place, sentence in enumerate(sentences):
            for entity, (start, end) in sentence["mentions"]:
                true.setdefault((place, start, end), entity)
        marked = {
            entry["annotator_id"]: _mentions(entry["annotations"])
            for entry in json.loads(path.read_text())
        }
        text = [sentence["tokens"] for sentence in sentences]
        places = {place for own in marked.values() for place in own}
        if any(s >= len(text) or end > len(text[s]) for s, _, end in places):
            continue
        tokens[path.stem] = text
        rows += [
            (path.stem, "{}:{}-{}".format(*place), *place, coder, entity, true[place])
            for coder, own in marked.items()
            for place, entity in own.items()
            if place in true
        ]
    columns = ["document", "mention", "sentence", "start", "end", "coder", "entity", "gold"]
    return pd.DataFrame(rows, columns=columns), tokens


def _mentions(annotations: dict[str, Any]) -> dict[tuple[int, ...], int]:
    found: dict[tuple[int, ...], int] = {}
    for sentence, by_token in annotations.items():
        for key, entities in by_token.items():
            if entities:
                found.setdefault((int(sentence), *map(int, key.split(",")[1:])), entities[0])
    return found
