"""What looks wrong with data that were read without an error."""

import re

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from alma_models.data import Annotations, Data
from alma_models.text import counted, listed


def doubts_about(data: Data) -> list[str]:
    """Each is a sentence that says what to check."""
    found = [] if data.anonymous else _about_overlap(data)
    if isinstance(data, Annotations) and data.kind == "classes":
        found += _about_classes(data)
    return found


def _about_overlap(data: Data) -> list[str]:
    item, coder = _design(data)
    coders = len(data.coders)
    if coders == 1:
        return ["There is one coder, so there is no agreement to learn from. Check coder=."]
    links = coo_array(
        (np.ones(len(item), bool), (coder, coders + item)), (coders + item.max() + 1,) * 2
    )
    circle = connected_components(links, directed=False)[1][:coders]
    sizes = np.bincount(circle)
    alone = sizes[circle] == 1
    if alone.all():
        return ["No two coders share an item. Check that item= names the same thing for all."]
    found = []
    if alone.any():
        found.append(
            f"{counted(int(alone.sum()), 'coder')} share{'s' * int(alone.sum() == 1)} no item with "
            f"anyone, so only the prior says how good they are: {listed(data.coders[alone])}."
        )
    if (circles := int((sizes > 1).sum())) > 1:
        found.append(
            f"The coders fall into {circles:,} groups that share no item. If they labelled the "
            "same things, check that the items have the same names throughout."
        )
    return found


def _design(data: Data) -> tuple[np.ndarray, np.ndarray]:
    """For each label, the codes of what was labelled and of its coder."""
    if isinstance(data, Annotations):
        return data.codes.item, data.codes.coder
    table = data.to_frame()
    coder = data.coders.get_indexer(table["coder"])
    if not (names := shown_columns(table)):
        return table.groupby(list(data.items.names)).ngroup().to_numpy(), coder
    item = pd.factorize(table[names].to_numpy(object).ravel())[0]
    return item[item >= 0], np.repeat(coder, len(names))[item >= 0]


def _about_classes(data: Annotations) -> list[str]:
    usage, found = data.usage(), []
    totals = usage.sum(axis=0)
    if (totals > 0).sum() == 1:
        found.append("Every label is the same. Check that label= names the right column.")
    elif len(data.classes) > max(20, len(data) / 5):
        found.append("Few labels share a class. Check that label= names the right column.")
    elif len(data) >= 50 and (rare := (totals > 0) & (totals <= len(data) / 500 + 1)).any():
        found.append(
            f"The classes {listed(data.classes[rare])} are hardly used. If they are slips, "
            "correct them, or list them in missing=."
        )
    constant = (usage.sum(axis=1) >= 20) & ((usage > 0).sum(axis=1) == 1)
    if (totals > 0).sum() > 1 and constant.any():
        found.append(f"The coders {listed(data.coders[constant])} always give the same label.")
    return found


def shown_columns(table: pd.DataFrame) -> list[str]:
    """The columns of a long table that hold the items of a pair, or of a best-worst choice."""
    return [name for name in table if re.fullmatch(r"first|second|item\d+", str(name))]
