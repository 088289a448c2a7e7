"""Simulated judgements of mentions.

Independent votes on candidates need not add up to one reading for each coder, so only the
sensitivities come from the model: each is a coder's chance of giving the true reading. A coder who
misses it gives one of a few rivals, some of which tempt more than others.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from alma_models.data.base import NO_ANSWER
from alma_models.data.classes import declared_classes
from alma_models.data.mentions import NEW, NOT_REFERRING, OLD, Judgements, Mentions, Places
from alma_models.data.names import outer_codes
from alma_models.errors import AlmaError
from alma_models.kinds.base import Size
from alma_models.models import Model
from alma_models.simulation import Drawn, deal

DOCUMENT = 200  # mentions
REACH = 10  # how many mentions back an antecedent can be
RIVALS = 3


def blank(
    model: Model,
    items: int,
    coders: int,
    per_item: int | None,
    rng: np.random.Generator,
    *,
    classes: Sequence[str] = (NEW, OLD, *NOT_REFERRING),
) -> Mentions:
    names = pd.Index(sorted(str(name).upper() for name in declared_classes(classes)))
    if not {NEW, OLD} <= set(names):
        raise AlmaError(f"The classes of reading must include {NEW} and {OLD}. Add them.")
    chosen = deal(items, coders, per_item, rng)
    item = np.arange(items, dtype=np.int32).repeat(chosen.shape[1])
    document, place = np.divmod(np.arange(items), DOCUMENT)
    none = np.full(items, NO_ANSWER, np.int32)
    return Mentions(
        items=pd.MultiIndex.from_arrays([document, place], names=["document", "item"]),
        coders=pd.RangeIndex(coders, name="coder"),
        readings=pd.Index([f"{NEW}()"], name="label"),
        classes=names,
        codes=Judgements(item, chosen.ravel(), 0 * item, none, none),
        places=Places(0 * place, place, place + 1),
    )


def anew(data: Mentions, model: Model, size: Size, rng: np.random.Generator) -> Mentions:
    items = size.items or len(data.items)
    return blank(model, items, size.coders, size.per_item, rng, classes=[*data.classes])


def filled(data: Mentions, drawn: Drawn, rng: np.random.Generator) -> Mentions:
    size, (item, coder, *_) = len(data.items), data.codes
    kind, target = _readings(data, rng)
    temptation = rng.dirichlet(np.ones(RIVALS), size).cumsum(axis=1)
    rival = 1 + (temptation[item, :-1] <= rng.random((len(item), 1))).sum(axis=1)
    sensitivity = drawn.sites["sensitivity"]
    given = np.where(rng.random(len(item)) < sensitivity[coder, kind[item, 0], 0], 0, rival)

    names = np.array([*data.items.get_level_values(-1).astype(str), ""], object)
    spelt = data.classes.to_numpy(object)[kind] + "(" + names[target] + ")"
    coded, readings = pd.factorize(spelt.ravel(), sort=True)
    coded = coded.astype(np.int32).reshape(spelt.shape)
    codes = Judgements(item, coder, coded[item, given], coded[:, 0], np.full(size, NO_ANSWER, "i4"))
    readings = pd.Index(readings, name="label")
    return replace(data, readings=readings, codes=codes, parameters={"sensitivity": sensitivity})


def _readings(data: Mentions, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Mentions x (the true reading, then its rivals): each one's class, and its antecedent or -1.
    Rivals repeat where there are too few to choose from."""
    size, old = len(data.items), data.classes.get_indexer(pd.Index([OLD]))[0]
    plain = np.flatnonzero(data.classes != OLD)
    document = outer_codes(data.items)
    before = np.arange(size)[:, None] - np.arange(1, REACH + 1)
    refers = ~data.classes.isin(NOT_REFERRING)
    weight = np.append(np.where(refers[plain], 1.0, 0.15), 0.4 / np.arange(1, REACH + 1))
    kind = np.append(plain, [old] * REACH)
    possible = (before >= 0) & (document[before.clip(0)] == document[:, None]) & (old >= 0)
    bids = np.log(weight) + rng.gumbel(size=(size, len(weight)))
    # A mention that would not refer if it had no antecedent is never made one.
    possible &= refers[plain[bids[:, : len(plain)].argmax(axis=1)]][before.clip(0)]
    bids[:, len(plain) :][~possible] = -np.inf
    order = np.argsort(-bids, axis=1)[:, : RIVALS + 1]
    last = np.isfinite(bids).sum(axis=1, keepdims=True) - 1
    order = np.take_along_axis(order, np.minimum(np.arange(RIVALS + 1), last), axis=1)
    target = np.where(order < len(plain), -1, np.arange(size)[:, None] - (order - len(plain) + 1))
    return kind[order], target
