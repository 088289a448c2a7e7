"""The archive of crowdsourced named entities of Rodrigues, Pereira & Ribeiro (2014)."""

import zipfile
from pathlib import Path, PurePosixPath

import pandas as pd

from alma_models.errors import require_choice
from alma_models.readers.kinds.sequences_conll import aligned_tags, parse, token_table
from alma_models.text import counted

PARTS = {"validation": "val", "test": "test"}


def assemble(path: Path, notices: list[str], part: str | None = None) -> pd.DataFrame:
    """A long table of both parts, or of one. Each coder's tokens are aligned with the gold's, and
    coders are numbered, since the archive names them by their platform ids."""
    if part is not None:
        require_choice("part", part, PARTS)
    with zipfile.ZipFile(path) as archive:
        names = [PurePosixPath(name) for name in archive.namelist() if name.endswith(".txt")]
        texts = {n: archive.read(str(n)).decode() for n in names if n.parts[0] == "task1"}
    crowd = [name for name in texts if name.parts[2] == "mturk_train_data"]
    number = {coder: n for n, coder in enumerate(sorted({name.parts[3] for name in crowd}), 1)}
    documents, tables, lost, nameless = {}, [], 0, 0
    for name in crowd:
        if part is not None and name.parts[1] != PARTS[part]:
            continue
        key = PurePosixPath(*name.parts[:2], "ground_truth", name.name)
        if key not in documents:
            gold = parse(texts[key], key, notices)
            table = token_table(gold).assign(gold=[line[-1] for lines in gold for line in lines])
            table["sequence"] = f"{name.parts[1]}/{name.stem}/" + table["sequence"].astype(str)
            documents[key] = gold, table
        gold, table = documents[key]
        given = parse(texts[name], name, [])
        tags, unmatched = aligned_tags(gold, given, f"{name} and its gold")
        lost += unmatched
        nameless += sum(map(bool, map(str.strip, texts[name].split("\n")))) - sum(map(len, given))
        coder = [tag and number[name.parts[3]] for tag in tags]
        tables.append(table.join(pd.DataFrame({"label": tags, "coder": coder})))
    notices.append(
        f"Dropped {counted(nameless, 'tag')} with no token, and {lost:,} whose token did not align."
    )
    return pd.concat(tables, ignore_index=True).astype({"coder": "Int64"})
