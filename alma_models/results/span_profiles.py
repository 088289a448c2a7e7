"""How coders err on spans, and which of them err alike."""

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.special import betaincinv

from alma_models.data.sequences import Sequences
from alma_models.data.tags import Spans
from alma_models.results.profiles import INTERVAL
from alma_models.scoring.span_errors import span_errors

FLAGS = {
    "missed": "misses spans",
    "late_start": "misses starts",
    "early_end": "cuts ends short",
    "split": "splits spans",
}
LEAST_RATE = 0.1
TIMES_THE_OTHERS = 1.5
MOST_CLUSTERS = 5
LEAST_HEIGHT = 0.25  # of Ward's tree; below it, coders are all of a kind
MOST_CLUSTERED = 5000


def with_span_errors(coders: pd.DataFrame, data: Sequences, consensus: Spans) -> pd.DataFrame:
    """With each error's rate against the consensus, its Jeffreys interval, and flags."""
    columns: dict[str, np.ndarray] = {}
    flags = [coders["flags"].to_numpy(object)]
    for name, (made, could) in span_errors(data, consensus).items():
        defined = np.where(could > 0, 1, np.nan)
        low, high = (
            defined * betaincinv(made + 0.5, could - made + 0.5, (1 + side * INTERVAL) / 2)
            for side in (-1, 1)
        )
        columns |= {name: defined * made / could.clip(1), f"{name}_low": low, f"{name}_high": high}
        if name in FLAGS:
            others = (made.sum() - made) / (could.sum() - could).clip(1)
            raised = low > np.maximum(LEAST_RATE, TIMES_THE_OTHERS * others)
            flags.append(np.where(raised, FLAGS[name], ""))
    joined = [", ".join(filter(None, row)) for row in zip(*flags, strict=True)]
    front = coders.columns.get_loc("flags") + 1
    parts = coders.iloc[:, :front], pd.DataFrame(columns, coders.index), coders.iloc[:, front:]
    return pd.concat(parts, axis=1).assign(flags=joined)


def clusters(matrices: np.ndarray) -> np.ndarray:
    """Each coder's cluster by Ward's method, numbered from the largest. The tree is cut where its
    height jumps most."""
    rows = matrices.reshape(len(matrices), -1) / np.sqrt(matrices.shape[1])
    if len(rows) < 3:
        return np.zeros(len(rows), int)
    sample = rows[:: -(-len(rows) // MOST_CLUSTERED)]
    tree = linkage(sample, "ward")
    heights = tree[::-1, 2][:MOST_CLUSTERS]
    number = 1 if heights[0] < LEAST_HEIGHT else 2 + int((-np.diff(heights)).argmax())
    member = fcluster(tree, number, "maxclust") - 1
    if len(sample) < len(rows):
        centres = np.stack([sample[member == each].mean(axis=0) for each in np.unique(member)])
        member = ((centres**2).sum(axis=1) - 2 * rows @ centres.T).argmin(axis=1)
    return np.argsort(np.argsort(-np.bincount(member), kind="stable"))[member]
