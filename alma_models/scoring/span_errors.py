"""What became of each true span in each coder's hands."""

import numpy as np
import pandas as pd

from alma_models.data.sequences import Sequences
from alma_models.data.span_tables import coder_spans
from alma_models.data.tags import Spans, is_inside, spans_in, tags_of, type_of

# The first two are counted among the true spans that a coder saw, and among those that they
# found; the next three among those found that have several tokens; the last among their own.
ERRORS = ("missed", "wrong_type", "late_start", "early_end", "split", "spurious")


def span_errors(data: Sequences, truth: Spans) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each error and coder: how often it was made, and how often it could have been."""
    codes, coders = data.codes, len(data.coders)
    order, starts = data.by_coder
    label = np.empty_like(codes.label)
    label[order] = tags_of(spans_in(codes.label[order], starts), len(order))

    length = truth.stop - truth.start
    true_tags = tags_of(truth, len(data.items))
    span_of_token = np.where(true_tags > 0, (true_tags % 2).cumsum() - 1, -1)
    rows = np.flatnonzero(span_of_token[codes.item] >= 0)
    span, token, tag = span_of_token[codes.item[rows]], codes.item[rows], label[rows]
    first, marked = token == truth.start[span], tag > 0
    seen = (
        pd.DataFrame(
            {
                "tokens": 1,
                "marked": marked,
                "right_type": type_of(tag) == truth.type[span],
                "at_start": marked & first,
                "at_end": marked & (token == truth.stop[span] - 1),
                "pieces": marked & (first | ~is_inside(tag)),
            }
        )
        .groupby([codes.coder[rows], span])
        .sum()
    )
    coder, span = (seen.index.get_level_values(level).to_numpy(int) for level in (0, 1))
    whole = seen["tokens"].to_numpy() == length[span]
    found = whole & (seen["marked"] > 0)
    long = found & (length[span] > 1)
    tests = {
        "missed": (~found, whole),
        "wrong_type": (seen["right_type"] == 0, found),
        "late_start": (seen["at_start"] == 0, long),
        "early_end": (seen["at_end"] == 0, long),
        "split": (seen["pieces"] > 1, long),
    }
    counts = {
        name: (np.bincount(coder, made & could, coders), np.bincount(coder, could, coders))
        for name, (made, could) in tests.items()
    }
    own, first_label = coder_spans(data)
    covered, owner = np.append(0, (span_of_token >= 0).cumsum()), codes.coder[first_label]
    astray = covered[own.stop] == covered[own.start]
    counts["spurious"] = np.bincount(owner, astray, coders), np.bincount(owner, minlength=coders)
    return counts
