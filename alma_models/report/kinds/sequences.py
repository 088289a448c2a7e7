"""The report on sequences, which speaks of spans."""

import numpy as np

from alma_models.data.sequences import Sequences
from alma_models.report.doubts import Doubts, lowest
from alma_models.report.fields import usual
from alma_models.report.tables import Field, percent, whole
from alma_models.results.record import Fit
from alma_models.results.summary import SURE

QUESTION = "token"
AGREE_ON = "give a token the same tag, which is easy wherever there is no span"
CODERS = {
    "labels": Field("Tags", whole),
    "accuracy": Field("Accuracy", percent, "the chance of tagging a random token right", bar=True),
    **usual("missed", "late_start", "early_end", "split", "cluster"),
}
_AROUND = 4  # tokens of context on either side


def doubts(fit: Fit) -> Doubts:
    assert fit.spans is not None
    probability = fit.spans["probability"]
    unsure = (probability < SURE) & (fit.spans["chosen"] | (probability > 1 - SURE))
    rows = fit.spans.iloc[lowest((probability - 0.5).abs(), unsure)]
    sequence = fit.data.sequences.get_indexer(rows.index.get_level_values(0))
    places = zip(sequence, rows.index, strict=True)
    rows = rows.assign(context=[_in_context(fit.data, at, *keys[1:]) for at, keys in places])
    fields = {
        "context": Field("Text"),
        "label": Field("Type"),
        "probability": Field("Probability", percent, "that just these tokens are such a span"),
        "chosen": Field("Kept", None, "whether the best labels have this span"),
    }
    explanation = (
        f"The model is less than {SURE:.0%} sure whether these are spans, and the closest calls "
        "come first. Each stands in brackets, and its end is the position after its last token."
    )
    return Doubts(rows, fields, explanation, int(unsure.sum()), "span")


def _in_context(data: Sequences, sequence: int, start: int, end: int) -> str:
    tokens = slice(*data.item_edges[sequence : sequence + 2])
    position = data.items[tokens].get_level_values(1)
    words = data.text.vocabulary[data.text.word[tokens]].tolist()
    first, last = np.searchsorted(position, [start, end])
    before, after = words[max(first - _AROUND, 0) : first], words[last : last + _AROUND]
    return " ".join([*before, f"[{' '.join(words[first:last])}]", *after]) if any(words) else ""
