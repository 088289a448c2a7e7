"""The consensus on mentions: each one's reading, and the entities that their links form."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy  # its modules load on first use, which keeps `read` quick

from alma_models.data.consensus import ROUNDING
from alma_models.data.mentions import NOT_REFERRING, OLD, Mentions, class_and_target
from alma_models.data.names import id_text, multi_index, outer_codes
from alma_models.errors import warn
from alma_models.text import counted

LIKELY = 0.5
NO_ENTITY = -1


class Entities(NamedTuple):
    """For each mention: its entity's number or NO_ENTITY, and what is wrong with its link."""

    entity: np.ndarray
    bad_link: np.ndarray


def mention_tables(
    data: Mentions, scores: np.ndarray, tie_margin: float
) -> dict[str, pd.DataFrame]:
    """The tables `labels` and `probabilities`, from each candidate's probability or share."""
    candidates, size = data.modelled, len(data.items)
    mention, known = candidates.mention, candidates.codes.known
    scores = np.where(known < 0, scores, known)
    confidence = np.zeros(size)
    np.maximum.at(confidence, mention, scores)
    leading = np.flatnonzero(scores >= confidence[mention] - ROUNDING)[::-1]
    best = np.full(size, -1)
    best[mention[leading]] = candidates.reading[leading]
    label = np.array([*data.readings, None])[best]
    entity, bad_link = follow_links(data, label)
    if bad := int((bad_link != "").sum()):
        warn(f"Found {counted(bad, 'bad link')}: see the column bad_link of the labels.")
    labels = {
        "label": label,
        "confidence": np.where(best < 0, np.nan, confidence),
        "tie": np.bincount(mention, scores >= confidence[mention] - tie_margin, size) > 1,
        "likely": np.bincount(mention, scores > LIKELY, size).astype(np.int64),
        "entity": entity,
        "bad_link": bad_link,
    }
    items = data.items
    if not isinstance(items, pd.MultiIndex):
        items = multi_index([items], [range(size)], items.names)
    codes = [*(level[mention] for level in items.codes), candidates.reading]
    keys = multi_index([*items.levels, data.readings], codes, [*items.names, "label"])
    columns = {"probability": scores, "votes": candidates.votes_for().astype(np.int64)}
    return {
        "labels": pd.DataFrame(labels, data.items),
        "probabilities": pd.DataFrame(columns, keys),
    }


def follow_links(data: Mentions, readings: np.ndarray) -> Entities:
    """Join each mention that is read as old to its antecedent, within its document.

    A link to no known or referring mention is cut, so that the mention starts an entity. Cycles and
    links that point forwards are followed, since they still say which mentions belong together.
    """
    size = len(data.items)
    codes, names = pd.factorize(readings)
    parts = [*map(class_and_target, names), ("", "")]
    kind, target = (np.array([part[side] for part in parts], object)[codes] for side in (0, 1))
    document = outer_codes(data.items)
    own = [id_text(name).strip() for name in data.items.get_level_values(-1)]
    position = dict(zip(zip(document.tolist(), own, strict=True), range(size), strict=True))
    linked = np.flatnonzero(kind == OLD)
    wanted = zip(document[linked].tolist(), target[linked], strict=True)
    antecedent = np.array([position.get(key, -1) for key in wanted], int)

    refers = ~np.isin(kind, NOT_REFERRING)
    followed = (antecedent >= 0) & refers[antecedent]
    edges = linked[followed], antecedent[followed]
    graph = scipy.sparse.coo_array((np.ones(followed.sum()), edges), (size, size))
    loop = scipy.sparse.csgraph.connected_components(graph, connection="strong")[1]
    forwards = np.zeros(len(linked), bool)
    if (places := data.places) is not None:
        rank = np.argsort(np.lexsort((-places.end, places.start, places.sentence)))
        forwards = rank[antecedent] > rank[linked]
    bad_link = np.full(size, "", object)
    bad_link[linked] = np.select(
        [antecedent < 0, ~followed, loop[antecedent] == loop[linked], forwards],
        ["unknown antecedent", "antecedent does not refer", "cycle", "antecedent comes later"],
        "",
    )
    component = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
    member = refers & ((codes >= 0) | (np.bincount(component)[component] > 1))
    entity = np.full(size, NO_ENTITY, np.int64)
    entity[member] = pd.factorize(component[member])[0]
    return Entities(entity, bad_link)
