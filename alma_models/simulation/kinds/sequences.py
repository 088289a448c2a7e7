"""Simulated tags. `items` counts the sequences, and `classes` the types of span."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np
import pandas as pd

from alma_models.data import NO_ANSWER, Codes
from alma_models.data.classes import declared_classes
from alma_models.data.expansion import rows_of
from alma_models.data.sequences import SHAPES, Sequences, Text
from alma_models.data.tags import tag_names
from alma_models.errors import require_whole
from alma_models.models import Model
from alma_models.simulation.drawing import Drawn, deal


def blank(
    model: Model,
    items: int,
    coders: int,
    per_item: int | None,
    rng: np.random.Generator,
    *,
    classes: int | Sequence[Hashable] = 2,
    length: int | Sequence[int] = 12,
    words: int = 30,
) -> Sequences:
    """`length` is the mean number of tokens in a sequence, or each one's own."""
    require_whole("words", words, 1)
    if isinstance(classes, Integral):
        require_whole("classes", classes, 1)
        classes = [f"T{number}" for number in range(int(classes))]
    for each in np.ravel(length).tolist():
        require_whole("length", each, 1)
    lengths = np.array(length) if np.ndim(length) else 1 + rng.poisson(np.array(length) - 1, items)
    chosen = deal(len(lengths), coders, per_item, rng).repeat(lengths, axis=0)
    sequence, size = np.arange(len(lengths)).repeat(lengths), len(chosen)
    position = np.arange(size) - (lengths.cumsum() - lengths)[sequence]
    item = np.arange(size, dtype=np.int32).repeat(chosen.shape[1])
    none, word = np.full(size, NO_ANSWER, np.int32), rng.integers(words, size=size, dtype=np.int32)
    # Letters alone, so that all have one shape; and counted as common, so that each is itself.
    names = [str(number).translate(dict(enumerate("abcdefghij", 48))) for number in range(words)]
    return Sequences(
        items=pd.MultiIndex.from_arrays([sequence, position], names=["sequence", "position"]),
        coders=pd.RangeIndex(coders, name="coder"),
        classes=tag_names(declared_classes(classes)),  # type: ignore[arg-type]
        codes=Codes(item, chosen.ravel(), 0 * item, none, none, np.ones(size, np.int64), 0 * none),
        text=Text(word, pd.Index(names), np.full(words, 1000)),
    )


def like(data: Sequences) -> Sequences:
    return data


def anew(
    data: Sequences,
    model: Model,
    items: int | None,
    coders: int,
    per_item: int,
    rng: np.random.Generator,
) -> Sequences:
    """Each new sequence has the text of a fitted one, unless the model then writes its own."""
    lengths = np.diff(data.item_edges)
    source = np.arange(len(lengths)) if items is None else rng.integers(len(lengths), size=items)
    new = blank(model, len(source), coders, per_item, rng, length=lengths[source].tolist())
    tokens = rows_of(source, lengths)
    text = data.text._replace(word=data.text.word[tokens], offsets=None)
    features = data.features and data.features.take(tokens)._replace(trained_on=data.features)
    return replace(new, classes=data.classes, text=text, features=features)


def filled(data: Sequences, drawn: Drawn, rng: np.random.Generator) -> Sequences:
    codes = data.codes._replace(label=drawn.labels.astype("i4"), gold=drawn.truth.astype("i4"))
    text = data.text
    if "words" in drawn.sites:  # a rare one is known only by its shape, and gets no spelling
        names, rare = data.facets["word"].names, 2 * len(SHAPES)
        word = np.empty(len(data.items), np.int32)
        for tag, row in enumerate(drawn.sites["words"][:, rare:].astype(float) + 1e-30):
            word[drawn.truth == tag] = rng.choice(
                len(row), (drawn.truth == tag).sum(), p=row / row.sum()
            )
        text = Text(word, names[rare:], np.full(len(names) - rare, 1000))
    return replace(data, codes=codes, text=text, scheme="BIO", illegal=0)
