"""docs/results.md, from the configs' notes and the measured figures.

A config's `notes.columns` lists its table's columns. Each has a `head` and `digits`, and either the
`published` figures by row or the name of a `measure`. A measured column falls short where it is
behind any column that it stands `against`; `lower = true` says that less is better.
"""

import re
import textwrap
from collections.abc import Iterable
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

Table = dict[str, Any]

INTRODUCTION = """# Reproduced results

Published figures beside those measured here. **Bold** marks a figure that falls short of the
published one, at the precision of the latter. Gold only scores, and each table says where it had a
part in choosing a default. [Statistical checks](checks.md) has the tests against other
implementations and on simulated data.

`make reproduce` writes this page from the [configs](configs.md) in `configs/`, so edit those.
`python -m benchmarks.reproduce NAME` measures one table again, and `--page` only rewrites the page.
Settings that a config does not state are the defaults, with seed 0 on a CPU. Sets of many files
must be in the folder that [`ALMA_DATA_DIR`](data.md) names."""


def page(notes: dict[str, Table], measured: dict[str, Table], others: list[Table]) -> str:
    contents, sections = [["Table", "Config", "Figures that fall short"]], []
    for name, own in notes.items():
        kept = measured.get(name)
        lines, short = _compared(own, kept["rows"] if kept else {})
        count = f"{sum(short)} of {len(short)}" if short else "none can be ranked"
        anchor = re.sub(r"[^\w -]", "", own["title"].lower()).replace(" ", "-")
        links = f"[{own['title']}](#{anchor})", f"`{name}`"
        contents.append([*links, count if kept else "not measured"])
        sections += [f"## {own['title']}", _wrapped(f"Published: {own['source']}"), _table(lines)]
        sections += map(_wrapped, own["about"].split("\n\n"))
        if kept is None:
            sections.append("This table has not been measured with its present config.")
        elif failed := kept["warnings"]:
            listed = [_wrapped(f"- {text}", "  ") for text in dict.fromkeys(failed)]
            sections += ["These fits failed their checks:", "\n".join(listed)]
    missing = [
        ["Table", "Source", "Why not"],
        *([t["table"], t["source"], t["why"]] for t in others),
    ]
    parts = [INTRODUCTION, _table(contents), *sections, "## Not reproduced", _table(missing)]
    return "\n\n".join(parts) + "\n"


def _compared(notes: Table, rows: Table) -> tuple[list[list[str]], list[bool]]:
    """The table's cells, and for each figure that has a rival, whether it falls short."""
    columns = notes["columns"]
    published = [row for column in columns for row in column.get("published", ())]
    lines, short = [[notes["first_column"], *(column["head"] for column in columns)]], []
    for row in notes.get("rows") or dict.fromkeys([*rows, *published]):
        lines.append([row])
        for column in columns:
            figures = column.get("published") or {row: rows.get(row, {}).get(column["measure"])}
            value = figures.get(row)
            rivals = [
                other
                for other in columns
                if other["head"] in column.get("against", ()) and row in other["published"]
            ]
            behind = False
            if value is not None and rivals:
                behind = any(_is_behind(value, column, rival, row) for rival in rivals)
                short.append(behind)
            text = _figure(value, column["digits"])
            lines[-1].append(f"**{text}**" if behind else text)
    return lines, short


def _is_behind(value: Any, column: Table, rival: Table, row: str) -> bool:
    mean = value[0] if isinstance(value, list) else value
    ours, theirs = (_rounded(each, rival["digits"]) for each in (mean, rival["published"][row]))
    return ours > theirs if column.get("lower") else ours < theirs


def _rounded(value: float, digits: int) -> Decimal:
    """With halves going up, as in print: .9075 is .908."""
    return Decimal(str(value)).quantize(Decimal(10) ** -digits, ROUND_HALF_UP)


def _figure(value: Any, digits: int) -> str:
    if isinstance(value, list):
        return " ± ".join(_figure(part, digits) for part in value)
    return "" if value is None else re.sub(r"\b0\.", ".", f"{_rounded(value, digits):,}")


def _table(lines: list[list[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    return "\n".join([line(lines[0]), "|---" * len(lines[0]) + "|", *map(line, lines[1:])])


def _wrapped(text: str, indent: str = "") -> str:
    options = {"break_long_words": False, "break_on_hyphens": False, "subsequent_indent": indent}
    return textwrap.fill(" ".join(text.split()), 100, **options)
