"""The coder table: each coder against the items' probabilities."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtri

from alma_models.data.annotations import Annotations, tally
from alma_models.data.consensus import labels_given
from alma_models.ensemble.ballots import Ballots, normalised
from alma_models.ensemble.pooling import crowd_accuracy

# These mean what they do in a fit's table, whose module needs JAX.
INTERVAL = SURE = 0.9
SPAMMER_SKILL, ADVERSARIAL_SKILL, BIAS = 0.3, -0.1, 0.1
LEAST_LABELS = 10
FLAGS = ("spammer", "biased", "adversarial", "too few labels")
POOLING = 2  # how many labels the crowd's accuracy is worth beside a coder's own


def coder_table(data: Annotations, ballots: Ballots, belief: np.ndarray) -> pd.DataFrame:
    """Only labels count that another coder or a known answer can check."""
    coder, label, lesson = ballots.coder, ballots.label, ballots.lesson
    seen = ballots.taught @ belief
    met = ballots.rows_by_coder @ seen
    used = tally(coder, label, ballots.coders, ballots.classes, lesson)
    given = used.sum(axis=1)
    right = np.bincount(coder, lesson * belief[ballots.item, label])
    usual = crowd_accuracy(ballots, right, given)
    hits, misses = right + POOLING * usual, (given - right).clip(0) + POOLING * (1 - usual)
    accuracy, size = hits / (hits + misses), given + POOLING

    met, used = (normalised(counts + POOLING * ballots.usage) for counts in (met, used))
    favourite, bias = (used - met).argmax(axis=1), (used - met).max(axis=1)
    # 1 for a perfect coder, 0 for one who ignores the item.
    room = (1 - (met**2).sum(axis=1)).clip(1e-6)
    skill = (accuracy - (met * used).sum(axis=1)) / room
    doubt = ndtri(SURE) * np.sqrt(accuracy * (1 - accuracy) / size)
    judged = (given >= max(LEAST_LABELS, 2 * ballots.classes)) | data.anonymous
    named = judged & (not data.anonymous)
    adversarial = named & (skill + doubt / room < ADVERSARIAL_SKILL)
    raised = (
        ~adversarial & ((named & (skill + doubt / room < SPAMMER_SKILL)) | _stuck(ballots, belief)),
        ~adversarial & named & (bias - doubt > BIAS),
        adversarial,
        ~judged,
    )
    return labels_given(data).assign(
        accuracy=accuracy,
        accuracy_low=betaincinv(hits, misses, (1 - INTERVAL) / 2),
        accuracy_high=betaincinv(hits, misses, (1 + INTERVAL) / 2),
        bias=bias,
        bias_towards=data.classes[favourite],
        flags=[", ".join(np.compress(row, FLAGS)) for row in np.column_stack(raised)],
    )


def _stuck(ballots: Ballots, belief: np.ndarray) -> np.ndarray:
    """Coders who only ever gave one label, and gave it to three or more items of other classes."""
    wrong = belief.argmax(axis=1)[ballots.item] != ballots.label
    missed = np.bincount(ballots.coder, wrong * ballots.counts[ballots.item])
    return (np.bincount(ballots.row_coder) == 1) & (missed >= 3)
