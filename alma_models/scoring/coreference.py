"""MUC, B-cubed and CEAF-e, as the CoNLL-2012 shared task defines them (Pradhan et al. 2014)."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.sparse import block_array, coo_array
from scipy.sparse.csgraph import connected_components


def chain_scores(gold: np.ndarray, found: np.ndarray) -> pd.DataFrame:
    """From each mention's entity on either side, or -1 for none: `precision`, `recall` and `f1`,
    with and without the entities that have one mention."""
    sides = {"with": (gold, found), "without": (_no_singletons(gold), _no_singletons(found))}
    tables = {name: _scores(*pair) for name, pair in sides.items()}
    return pd.concat(tables, names=["singletons", "measure"])


def precision_recall_f1(right: np.ndarray, found: np.ndarray, true: np.ndarray) -> pd.DataFrame:
    """From counts. A measure of nothing is 0."""
    return _with_f1(right / np.maximum(found, 1), right / np.maximum(true, 1))


def _scores(gold: np.ndarray, found: np.ndarray) -> pd.DataFrame:
    key, response = (np.bincount(side[side >= 0], minlength=1) for side in (gold, found))
    both = (gold >= 0) & (found >= 0)
    overlap = coo_array((np.ones(both.sum()), (gold[both], found[both])), (len(key), len(response)))
    overlap.sum_duplicates()
    links, aligned = (overlap.data - 1).sum(), _best_alignment(overlap, key, response)

    def against(sizes: np.ndarray, entity: np.ndarray) -> np.ndarray:
        kept = [links, (overlap.data**2 / sizes[entity]).sum(), aligned]
        possible = [(sizes - 1).clip(0).sum(), sizes.sum(), np.count_nonzero(sizes)]
        return np.array(kept) / np.maximum(possible, 1)

    table = _with_f1(against(response, overlap.col), against(key, overlap.row))
    table.index = pd.Index(["muc", "b_cubed", "ceaf_e"])
    table.loc["mean"] = table.mean()
    return table


def _best_alignment(overlap: coo_array, key: np.ndarray, response: np.ndarray) -> float:
    """The greatest total similarity of entities paired one to one. Each tangle is solved alone."""
    similarity = 2 * overlap.data / (key[overlap.row] + response[overlap.col])
    graph = block_array([[None, overlap], [overlap.T, None]])
    tangle = connected_components(graph, directed=False)[1][overlap.row]
    alone = np.bincount(tangle)[tangle] == 1
    total, rest = similarity[alone].sum(), np.flatnonzero(~alone)
    for members in pd.Series(rest).groupby(tangle[rest]).indices.values():
        cells = rest[members]
        rows, columns = (pd.factorize(side[cells])[0] for side in (overlap.row, overlap.col))
        table = coo_array((similarity[cells], (rows, columns))).toarray()
        total += table[linear_sum_assignment(table, maximize=True)].sum()
    return float(total)


def _no_singletons(entity: np.ndarray) -> np.ndarray:
    return np.where(np.bincount(entity + 1)[entity + 1] > 1, entity, -1)


def _with_f1(precision: np.ndarray, recall: np.ndarray) -> pd.DataFrame:
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-300)
    return pd.DataFrame({"precision": precision, "recall": recall, "f1": f1})
