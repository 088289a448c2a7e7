"""Coder profiles, read from the likelihood of any model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from alma_models.data.annotations import Annotations
from alma_models.data.consensus import labels_given
from alma_models.data.names import multi_index
from alma_models.inference.binding import PlacedModel
from alma_models.inference.posterior import Arrays, Posterior
from alma_models.results.implied import implied

INTERVAL = 0.9
SURE = 0.9  # the posterior probability that a flag needs
SPAMMER_SKILL = 0.3
ADVERSARIAL_SKILL = -0.1
BIAS = 0.1
LEAST_LABELS = 10
LEAST_MISSED = 3  # items of other classes on which a coder kept to their one label
FLAGS = ("spammer", "biased", "adversarial", "too few labels")

_MOST_DRAWS, _LEAST_DRAWS, _BUDGET = 1000, 100, 2_500_000


class Profiles(NamedTuple):
    """The tables of the same names in a `Fit`."""

    coders: pd.DataFrame
    confusion: pd.DataFrame
    prevalence: pd.DataFrame
    prevalence_by_group: pd.DataFrame | None


def profile(placed: PlacedModel, posterior: Posterior, probabilities: np.ndarray) -> Profiles:
    """Summarise the prevalence and the confusion matrices that the draws imply."""
    data = placed.bound.data
    individual = bool(placed.bound.structure.within("coder"))
    matrices = implied(placed, draws_for_profiles(placed, posterior))
    return profile_matrices(data, *matrices, probabilities, individual)


def draws_for_profiles(placed: PlacedModel, posterior: Posterior) -> Arrays:
    """As many draws as are quick, if each gives a matrix for every coder."""
    data = placed.bound.data
    cells = max(len(data.coders) * len(data.classes) ** 2, placed.bound.structure.size)
    return posterior.flat(int(np.clip(_BUDGET // cells, _LEAST_DRAWS, _MOST_DRAWS)))


def profile_matrices(
    data: Annotations,
    by_group: np.ndarray,
    confusion: np.ndarray,
    probabilities: np.ndarray,
    individual: bool,
) -> Profiles:
    """From draws of what `implied` gives. Only `individual` matrices can raise a flag."""
    sizes = np.bincount(data.codes.group, data.codes.counts, by_group.shape[1])
    prevalence = np.average(by_group, axis=1, weights=sizes).astype(by_group.dtype)
    usage = np.matmul(prevalence[:, None, None], confusion)[:, :, 0]
    # Draws go last, where sorting and averaging them is quick.
    by_group, prevalence, usage, by_class = (
        np.ascontiguousarray(np.moveaxis(part, 0, -1))
        for part in (by_group, prevalence, usage, confusion.diagonal(axis1=2, axis2=3))
    )

    accuracy = np.einsum("cs,jcs->js", prevalence, by_class)
    excess = usage - prevalence
    favourite = excess.mean(axis=-1).argmax(axis=1)
    bias = excess[np.arange(len(excess)), favourite]
    # 1 for a perfect coder, 0 for one who ignores the item; for two classes, Youden's index.
    chance = np.einsum("ls,jls->js", prevalence, usage)
    skill = (accuracy - chance) / (1 - (prevalence**2).sum(axis=0)).clip(1e-6)

    coders = labels_given(data)
    adversarial = individual & sure(skill < ADVERSARIAL_SKILL)
    unskilled = individual & sure(skill < SPAMMER_SKILL) & np.ones(len(coders), bool)
    unskilled &= _observed_skill(data, probabilities, unskilled) < SPAMMER_SKILL
    raised = (
        ~adversarial & (unskilled | _stuck(data, probabilities)),
        ~adversarial & individual & sure(bias > BIAS),
        adversarial,
        coders["labels"].to_numpy() < max(LEAST_LABELS, 2 * len(data.classes)),
    )
    columns = {**summary(accuracy, "accuracy{}"), **summary(bias, "bias{}")}
    columns |= {"bias_towards": data.classes[favourite], "flags": flag_texts(raised)}
    columns |= accuracy_by_class(data, by_class)
    everyone = np.arange(len(coders)) % len(by_class)  # one shared matrix serves them all
    table = {k: v if k == "flags" else v[everyone] for k, v in columns.items()}
    return Profiles(
        pd.concat([coders, pd.DataFrame(table, index=data.coders)], axis=1),
        confusion_table(data, confusion.mean(axis=0).astype(float)[everyone]),
        pd.DataFrame(summary(prevalence, "prevalence{}"), index=data.classes.rename("true_class")),
        pd.DataFrame(
            summary(by_group.reshape(-1, by_group.shape[-1]), "prevalence{}"),
            index=_with_classes(data.groups, data),
        )
        if len(data.groups)
        else None,
    )


def accuracy_by_class(data: Annotations, draws: np.ndarray) -> dict[str, np.ndarray]:
    """Columns such as `accuracy_low[yes]`, from rows x classes x draws."""
    return {
        f"{column}[{name}]": values
        for index, name in enumerate(data.classes)
        for column, values in summary(draws[:, index], "accuracy{}").items()
    }


def confusion_table(data: Annotations, matrices: np.ndarray) -> pd.DataFrame:
    """Coders x classes x labels, as a row for each coder and true class."""
    rows, columns = confusion_axes(data)
    return pd.DataFrame(matrices.reshape(len(rows), -1), rows, columns)


def confusion_axes(data: Annotations) -> tuple[pd.Index, pd.Index]:
    return _with_classes(data.coders.rename("coder"), data), data.classes.rename("label")


def _with_classes(names: pd.Index, data: Annotations) -> pd.MultiIndex:
    codes = np.indices((len(names), len(data.classes))).reshape(2, -1)
    return multi_index([names, data.classes], codes, names=[names.name, "true_class"])


def sure(holds: np.ndarray) -> np.ndarray:
    """Where something holds in nearly all the draws, which are the last axis."""
    return holds.mean(axis=-1) >= SURE


def flag_texts(raised: Sequence[Any], names: Sequence[str] = FLAGS) -> list[str]:
    """Each coder's flags, from a boolean column for each name."""
    rows = np.column_stack(np.broadcast_arrays(*raised))
    return [", ".join(np.compress(row, names)) for row in rows]


def _observed_skill(data: Annotations, probabilities: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Of the `wanted` coders, on their own items: with many classes, the prior is unskilled."""
    rows = np.flatnonzero(wanted[data.codes.coder])
    item, coder, label = (codes[rows] for codes in data.codes[:3])
    times, shares = data.codes.counts[item], data.codes.counts @ probabilities
    shares /= shares.sum()
    gain = np.bincount(coder, times * (probabilities[item, label] - shares[label]), len(wanted))
    return gain / (np.bincount(coder, times, len(wanted)) * (1 - shares @ shares)).clip(1e-6)


def _stuck(data: Annotations, probabilities: np.ndarray) -> np.ndarray:
    """Coders who only ever gave one label, although their items differ.

    Under a prior that trusts coders, the matrix alone takes many labels to show this.
    """
    constant = (data.usage() > 0).sum(axis=1) == 1
    rows = np.flatnonzero(constant[data.codes.coder])
    item, coder, label = (codes[rows] for codes in data.codes[:3])
    wrong = probabilities[item].argmax(axis=1) != label
    missed = np.bincount(coder, wrong * data.codes.counts[item], len(data.coders))
    return missed >= LEAST_MISSED


def summary(draws: np.ndarray, name: str) -> dict[str, Any]:
    """The mean and the central interval of each row. A single point has no interval."""
    ordered = np.sort(draws, axis=-1)
    tail = round((1 - INTERVAL) / 2 * (ordered.shape[-1] - 1))
    defined = 1.0 if ordered.shape[-1] > 1 else np.nan
    return {
        name.format(""): draws.mean(axis=-1, dtype=float),
        name.format("_low"): ordered[:, tail].astype(float) * defined,
        name.format("_high"): ordered[:, -1 - tail].astype(float) * defined,
    }
