"""From a long table of readings, or of each coder's clusters, to mentions."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from alma_models.data.base import NO_ANSWER
from alma_models.data.mentions import NEW, OLD, Judgements, Mentions, Places, class_and_target
from alma_models.data.names import (
    code_keys,
    code_names,
    factorize,
    id_text,
    locate,
    natural_order,
    outer_codes,
    recode,
)
from alma_models.errors import AlmaError
from alma_models.readers.base import Log, ReadOptions, ignored
from alma_models.readers.columns import column_called, find_column, require_column
from alma_models.readers.rows import (
    active_coders,
    answers_by_item,
    count_repeats,
    note_dropped,
    one_per_item,
    sorted_rows,
    whole_numbers,
)
from alma_models.text import counted, listed

OPTIONS: tuple[str, ...] = ("item", "document", "coder", "label", "entity", "sentence", "start")
OPTIONS += ("end", "gold", "known", "missing", "repeats")

_USUAL = {
    "item": "mention mentionid markable markableid",
    "document": "document documentid doc docid passage",
    "entity": "entity entityid cluster clusterid chain",
    "sentence": "sentence",
    "start": "start",
    "end": "end",
}


def recognises(table: pd.DataFrame) -> bool:
    """Whether it has a column of mentions beside one of entities, or labels such as DN()."""
    if all(column_called(table, _USUAL[role]) is not None for role in ("item", "entity")):
        return True
    label = column_called(table, "label")
    head = [] if label is None else [str(cell) for cell in table[label].head(100)]
    return any(cell.endswith(")") and cell.startswith((f"{NEW}(", f"{OLD}(")) for cell in head)


def from_table(table: pd.DataFrame, log: Log, options: ReadOptions) -> Mentions:
    repeats, notices, label = options.repeats_among(), log.notices, options.label
    found = _columns(table, options, log)
    table, as_clusters = table.reset_index(drop=True), found["entity"] is not None and label is None
    rest = table.drop(columns=[name for name in found.values() if name is not None])
    if found["item"] is None:
        found["item"] = require_column(rest, "item", None)
    keys = [found[role] for role in ("document", "item") if found[role] is not None]
    mention, items = code_keys(table[keys])
    items = items.set_names(["document", "item"][-items.nlevels :])
    who, coders = code_names(table[require_column(rest, "coder", options.coder)])
    places = _places(table, found, mention, items)
    if options.entity is not None and not as_clusters:
        notices.append(ignored("entity", "label= names the readings"))
    for role in Places._fields if places is None else ():
        if role in options.given:
            notices.append(ignored(role, "a mention's place needs both start= and end="))

    column = found["entity"] if as_clusters else require_column(rest, "label", label)
    cells = {"label": table[column]}
    owner = dict.fromkeys(["label", "gold", "known"], mention)
    for role, given in (("gold", options.gold), ("known", options.known)):
        if isinstance(given, Mapping | pd.Series):
            owner[role], cells[role] = answers_by_item(given, items, role, notices)
        elif (name := find_column(rest, role, given)) is not None:
            cells[role] = table[name]
    absent = {"", "nan", *(str(value).strip() for value in options.missing)}
    cells = {role: _without(own, absent) for role, own in cells.items()}
    if as_clusters:
        rank = _order(items, places, notices)
        for role, own in cells.items():
            within = who if role == "label" else 0 * owner[role]
            cells[role] = _as_links(own, owner[role], within, items, rank)
    coded, readings = _coded(cells)

    named = (mention >= 0) & (who >= 0)
    if not (usable := named & (coded["label"] >= 0)).any():
        raise AlmaError(
            f"{log.source or 'The table'} has no row with a mention, a coder and a label. "
            "Check that item=, coder= and label= name the right columns."
        )
    coder, coders = active_coders(who[usable], coders)
    kept = sorted_rows(mention[usable], coder, coded["label"][usable], repeats)
    dropped = {"no mention": (mention < 0).sum(), "no coder": ((mention >= 0) & ~named).sum()}
    dropped |= {"no label": (named & ~usable).sum(), "a repeated label": len(coder) - len(kept[0])}
    counts = note_dropped(dropped, notices)
    if again := count_repeats(*kept[:2]):
        notices.append(f"Kept {counted(again, 'repeat')}, where a coder judged a mention again.")
    answers = [
        one_per_item(owner[role], coded[role], items, f"{role} answer")
        if role in coded
        else np.full(len(items), NO_ANSWER, np.int32)
        for role in ("gold", "known")
    ]
    return Mentions(
        items=items,
        coders=coders,
        readings=readings,
        classes=pd.Index(sorted({class_and_target(reading)[0] for reading in readings})),
        codes=Judgements(*kept, *answers),
        places=places,
        source=log.source,
        dropped=counts,
    )


def _columns(table: pd.DataFrame, options: ReadOptions, log: Log) -> dict[str, Hashable]:
    """The column of each role that is a mention's own, or None."""
    stated = {role: getattr(options, role) for role in _USUAL}
    if isinstance(item := options.item, list | tuple):
        if len(item) > 1 and options.document not in (None, item[-2]):
            log.note(ignored("document", "item= names the document's column too"))
        if len(item) > 2:
            log.note(f"Ignored {listed(item[:-2])} in item=, which takes at most two.")
        stated["document"], stated["item"] = (options.document, *item)[-2:]
    return {
        role: column_called(table, _USUAL[role]) if name is None else find_column(table, role, name)
        for role, name in stated.items()
    }


def _without(column: pd.Series, absent: set[str]) -> pd.Series:
    """As text, with None for a gap."""
    codes, values = factorize(column)
    texts = [id_text(value).strip() for value in values]
    return pd.Series(np.array([*(None if t in absent else t for t in texts), None], object)[codes])


def _places(
    table: pd.DataFrame, found: Mapping[str, Any], mention: np.ndarray, items: pd.Index
) -> Places | None:
    if found["start"] is None or found["end"] is None:
        return None
    named, columns = mention >= 0, []
    for role in Places._fields:
        cells = pd.Series(0, table.index) if found[role] is None else table[found[role]]
        numbers = whole_numbers(cells[named], f"The mentions' {role}s", least=0)
        columns.append(one_per_item(mention[named], numbers, items, role))
    return Places(*columns)


def _order(items: pd.Index, places: Places | None, notices: list[str]) -> np.ndarray:
    if places is None:
        notices.append(
            "Took the mentions to occur in the order of their names. If they do not, give their "
            "places with start= and end=."
        )
        return np.arange(len(items))
    return np.argsort(np.lexsort((-places.end, places.start, places.sentence)))


def _as_links(
    entity: pd.Series, mention: np.ndarray, coder: np.ndarray, items: pd.Index, rank: np.ndarray
) -> pd.Series:
    """Each mention is linked to the nearest before it in its cluster, or else is new."""
    document = outer_codes(items)[mention]
    rows = pd.DataFrame({"document": document, "coder": coder, "entity": entity, "item": mention})
    rows = rows[(mention >= 0) & entity.notna()]
    distinct = rows.drop_duplicates().sort_values("item", key=lambda item: rank[item])
    before = distinct.groupby(["document", "coder", "entity"])["item"].shift(fill_value=-1)
    links = [*(f"{OLD}({id_text(name)})" for name in items.get_level_values(-1)), f"{NEW}()"]
    labelled = rows.merge(distinct.assign(label=np.array(links, object)[before]), how="left")
    return labelled["label"].set_axis(rows.index).reindex(entity.index)


def _coded(cells: Mapping[str, pd.Series]) -> tuple[dict[str, np.ndarray], pd.Index]:
    codes, values = pd.factorize(pd.concat([column.astype(object) for column in cells.values()]))
    parts = [class_and_target(value) for value in values]
    odd = [
        v
        for v, (kind, to) in zip(values, parts, strict=True)
        if not kind or (kind == OLD and not to)
    ]
    if odd or len({kind for kind, _ in parts}) > 50:
        raise AlmaError(
            f"The labels {listed(odd or values)} are not readings such as DN() and DO(m12). "
            "Correct them, or if they name clusters, set entity= to their column."
        )
    spelt = [f"{kind}({target})" for kind, target in parts]
    readings = pd.Index(natural_order(set(spelt)), name="label")
    edges = np.cumsum([len(column) for column in cells.values()])[:-1]
    by_role = np.split(recode(codes, locate(spelt, readings)), edges)
    return dict(zip(cells, by_role, strict=True)), readings
