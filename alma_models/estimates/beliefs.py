"""What the labels say of each item's truth, without a look at that item's own known answer.

A prediction that had seen the answer would seem to have no error, and so could not be corrected.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from alma_models.data.annotations import Annotations
from alma_models.data.base import NO_ANSWER
from alma_models.data.ratings import Ratings
from alma_models.ensemble.ballots import Ballots, normalised
from alma_models.ensemble.calibration import LEARNT, Evidence
from alma_models.ensemble.link import ENOUGH_KNOWN
from alma_models.ensemble.quick_fit import QuickFit
from alma_models.errors import AlmaError
from alma_models.estimates.selection import Appearance, Sampling, Selection, bands, select
from alma_models.kinds.registry import kind_of
from alma_models.unused import used_elsewhere

if TYPE_CHECKING:
    from alma_models.results.record import Fit

FOLDS = 5
CHECKED = 20  # known answers in a group, from which what they all teach is applied to it in full
_MOST_TAUGHT = 2000  # known answers, beyond which more hardly improve a prediction
_MODEL_DRAWS = 100
_MOST_TILT = 25.0  # in log odds


class Imagined(NamedTuple):
    """A truth for each of some units, and two importance weights: of truths that are as the labels
    suggest, and of any. If the truths are classes, `classes` has their positions."""

    truth: Any
    as_believed: np.ndarray
    as_any: np.ndarray
    classes: np.ndarray | None = None


class Belief(ABC):
    """Of units, which are items or sequences. Each method takes their positions.

    A truth has a form that suits the kind, in which a mean of truths can be written too.
    """

    counts: np.ndarray  # how many units each stands for
    selection: Selection
    basis: str  # completes "The predictions come from ..."

    @abstractmethod
    def expected(self, units: np.ndarray) -> Any: ...

    @abstractmethod
    def known(self, units: np.ndarray) -> Any: ...

    @abstractmethod
    def imagined(self, units: np.ndarray, rng: np.random.Generator) -> Imagined: ...

    def by_model(self, units: np.ndarray) -> Iterator[Any]:
        """Joint draws of the truth, if the belief is a fitted model's."""
        yield from ()


class ClassBelief(Belief):
    """A truth is a row of probabilities.

    The `fit` of a named model is followed while too few known answers could show it wrong, or if it
    is `believed`. Else the default's quick estimate predicts, since it is calibrated and can learn
    from the answers. Those must be typical of the items in `scope`, also in any other `margins`.
    """

    def __init__(
        self,
        data: Annotations,
        sampling: Sampling | Selection,
        fit: Fit | None = None,
        seed: int = 0,
        *,
        believed: bool = False,
        scope: np.ndarray | bool = True,
        margins: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        if len(data.classes) < 2:
            raise AlmaError(
                f"There is only one class, {str(data.classes[0])!r}, so there is nothing to infer. "
                "Check the label column, or declare the other classes with classes=."
            )
        self.answers, self.counts = data.codes.known, data.codes.counts.astype(float)
        answered, self._one_hot = self.answers != NO_ANSWER, np.eye(len(data.classes))
        self.calibrated: np.ndarray
        self.calibrated, evidence = np.full(data.votes().shape, 1 / len(data.classes)), None
        if len(data):
            quick = (
                QuickFit(Ballots(without_answers(data))) if answered.any() else QuickFit.of(data)
            )
            found = quick.calibrated()
            self.calibrated, evidence = found.probabilities, found.evidence
        if not isinstance(sampling, Selection):
            seen = self._appearance(data, margins or {})
            sampling = select(sampling, data.items, answered & scope, self.counts * scope, seen)
        self.selection = selection = sampling
        enough = selection.known >= ENOUGH_KNOWN and selection.how != "picked"
        if evidence is not None:
            self.calibrated = _with_likely_shares(quick, self.calibrated)
            if enough and selection.is_sample and (self.counts == 1).all():
                adapted = self._cross_fitted(evidence, len(data.coders), seed)
                self.calibrated += _checked(selection, data.codes.group)[:, None] * (
                    adapted - self.calibrated
                )
        self.probabilities, self._drawn = self.calibrated, np.empty((0, 0), int)
        self.basis = "the default model"
        named = None if fit is None or is_default(fit) else fit
        if len(data) and (believed or (named is not None and not enough)):
            self.selection = selection.set_aside()
            self._follow(refitted(named, data, seed, "dawid_skene"), seed)
        if self.selection.how == "picked":
            for table in (self.probabilities, self.calibrated):
                table[answered] = self._one_hot[self.answers[answered]]

    def expected(self, units: np.ndarray) -> np.ndarray:
        return self.probabilities[units]

    def known(self, units: np.ndarray) -> np.ndarray:
        return self._one_hot[self.answers[units]]

    def imagined(self, units: np.ndarray, rng: np.random.Generator) -> Imagined:
        """Half are drawn without regard to the labels, so that rare errors are among them."""
        believed, even = self.calibrated[units], 1 / len(self._one_hot)
        truth = rng.multinomial(1, (believed + even) / (believed + even).sum(axis=1, keepdims=True))
        chance, classes = (truth * believed).sum(axis=1), truth.argmax(axis=1)
        # Moved as the mean is, so that the errors are those of the calibrated probabilities.
        truth = truth - believed + self.probabilities[units]
        return Imagined(truth, (chance + 1e-12) / (chance + even), even / (chance + even), classes)

    def by_model(self, units: np.ndarray) -> Iterator[np.ndarray]:
        for classes in self._drawn:
            yield self._one_hot[classes[units]] if classes.ndim == 1 else classes[units]

    def _appearance(self, data: Annotations, others: Mapping[str, np.ndarray]) -> Appearance:
        best = self.calibrated.argmax(axis=1)
        margins = {"their groups": data.codes.group, "their labels": best, **others}
        if (data.labels_per_item() > 1).any():
            sureness = self.calibrated.max(axis=1).round(3)
            margins["how far the coders agree"] = bands(sureness, (0.1, 0.4))
        if not len(data):
            return Appearance(margins)
        return Appearance(margins, self.answers, best, data.classes)

    def _cross_fitted(self, evidence: Evidence, coders: int, seed: int) -> np.ndarray:
        """Each fold of the answers is predicted from the others, and the rest by the folds' mean
        (Zrnic & Candès 2024)."""
        probabilities, own = np.zeros_like(self.calibrated), []
        for held, taught in _folds(self.answers != NO_ANSWER, seed):
            once = np.ones(len(taught))
            adapted, _ = evidence.take(taught).adapt(LEARNT, self.answers[taught], once, coders)
            found = evidence.probabilities(LEARNT, adapted)
            probabilities += found / FOLDS
            own.append((held, found[held]))
        for held, found in own:
            probabilities[held] = found
        return probabilities

    def _follow(self, fit: Fit, seed: int) -> None:
        modelling, rng = kind_of(fit.data).modelling(), np.random.default_rng(seed)
        drawn = modelling.draw_truth(fit, _MODEL_DRAWS, rng)
        assert fit.probabilities is not None
        self.probabilities = fit.probabilities.to_numpy(float, copy=True)
        if self.probabilities.shape != self.calibrated.shape:  # label sets, asked class by class
            self.probabilities = np.c_[1 - self.probabilities.ravel(), self.probabilities.ravel()]
        if drawn.shape[1] > len(self.counts):  # counted patterns, whose copies are drawn apart
            edges = (self.counts.cumsum() - self.counts).astype(int)
            sums = [np.add.reduceat(self._one_hot[classes], edges) for classes in drawn]
            drawn = np.array(sums) / self.counts[:, None]
        self._drawn, self.basis = drawn, f"the model {fit.model_name}"


class RatingBelief(Belief):
    """A truth is a column of numbers. Ratings are averaged without their coders' usual leanings,
    and known answers fit a line to the result. A model's values would be shrunk towards their mean,
    and so would understate the differences between groups."""

    basis = "each item's mean rating"

    def __init__(self, data: Ratings, sampling: Sampling, group: np.ndarray, seed: int = 0) -> None:
        self.answers, self.counts = data.codes.known, np.ones(len(data.items))
        answered, means = data.answered("known"), _adjusted_means(data)
        seen = Appearance({"their groups": group, "their ratings": bands(means, (1 / 3, 2 / 3))})
        self.selection = select(sampling, data.items, answered, self.counts, seen)
        self.values, self.spread = means.copy(), float(data.codes.label.std())
        if self.selection.how == "picked":
            self.values[answered] = self.answers[answered]
        elif self.selection.known >= ENOUGH_KNOWN:
            line = np.c_[self.counts, means - means.mean()]
            folds = list(_folds(answered, seed))
            fitted = [line @ np.linalg.lstsq(line[t], self.answers[t])[0] for _, t in folds]
            self.values, self.spread = np.mean(fitted, axis=0), float(np.nanstd(self.answers))
            for (held, _), found in zip(folds, fitted, strict=True):
                self.values[held] = found[held]
            # The line draws items towards the mean, which would hide an unchecked group's distance.
            level = means + np.mean(self.values - means)
            self.values += (1 - _checked(self.selection, group)) * (level - self.values)

    def expected(self, units: np.ndarray) -> np.ndarray:
        return self.values[units, None]

    def known(self, units: np.ndarray) -> np.ndarray:
        return self.answers[units, None]

    def imagined(self, units: np.ndarray, rng: np.random.Generator) -> Imagined:
        truth = rng.normal(self.expected(units), self.spread)
        return Imagined(truth, *np.ones((2, len(units))))


def is_default(fit: Fit) -> bool:
    return fit.model is not None and fit.model.calibrated


def without_answers(data: Any) -> Any:
    return replace(data, codes=data.codes._replace(known=np.full_like(data.codes.known, NO_ANSWER)))


def refitted(fit: Fit | None, data: Any, seed: int, model: str | None = None) -> Fit:
    """Of these data, by the model and method of `fit` if there is one, and else by `model`."""
    from alma_models import fitting  # only here, since it starts JAX

    if fit is not None and data in (fit.data, fit.data.modelled):
        return fit
    with used_elsewhere():
        if fit is None:
            return fitting.fit(data, model, seed=seed)
        return fitting.fit(data, fit._bound().model, method=fit.method, seed=seed)


def tilted(probabilities: np.ndarray, shares: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Items x classes, with each class's odds multiplied alike so that they have these shares."""
    weights = counts / counts.sum()

    def cost(tilt: np.ndarray) -> tuple[float, np.ndarray]:
        totals = probabilities @ np.exp(tilt)
        reached = np.exp(tilt) * (weights / totals @ probabilities)
        return weights @ np.log(totals) - shares @ tilt, reached - shares

    limits = [(-_MOST_TILT, _MOST_TILT)] * len(shares)
    tilt = minimize(cost, np.zeros(len(shares)), jac=True, bounds=limits).x
    return normalised(probabilities * np.exp(tilt))


def _with_likely_shares(quick: QuickFit, probabilities: np.ndarray) -> np.ndarray:
    """Calibration hedges each item towards even odds, which adds up to far too much of a rare
    class. Each group is therefore tilted to halfway between the shares of its best labels, which
    leave the coders' errors in, and those of the model, which trusts that they are independent."""
    ballots = quick.ballots
    best = normalised(1.0 * (probabilities > probabilities.max(axis=1, keepdims=True) - 1e-9))
    likely = np.where(ballots.voices[:, None] > 1, (best + quick.apparent) / 2, best)
    result, heard = probabilities.copy(), quick.sweeper.counted > 0
    for group in np.unique(ballots.group[heard]):
        members = ballots.group == group
        own, counts = members & heard, ballots.counts[members & heard]
        shares = normalised(counts @ likely[own] + 1 / ballots.classes)
        result[members] = shares
        result[own] = tilted(probabilities[own], shares, counts)
    return result


def _checked(selection: Selection, group: np.ndarray) -> np.ndarray:
    """By unit, from 0 to 1: how far known answers have checked its group and its stratum."""
    sampled = selection.weight > 0
    fewest = np.minimum(*(np.bincount(of, sampled)[of] for of in (group, selection.stratum)))
    return (fewest / min(CHECKED, sampled.sum())).clip(max=1)


def _folds(answered: np.ndarray, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The answers to hold out, and those to learn from."""
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(answered))
    fold = np.arange(len(shuffled)) % FOLDS
    for number in range(FOLDS):
        yield shuffled[fold == number], shuffled[fold != number][:_MOST_TAUGHT]


def _adjusted_means(data: Ratings) -> np.ndarray:
    """By a few rounds of backfitting. The leanings are shrunk, and add up to nothing."""
    item, coder, label = data.codes[:3]
    sizes, given = data.labels_per("item"), data.labels_per("coder")
    leaning = np.zeros(len(given))
    for _ in range(10):
        means = np.bincount(item, label - leaning[coder], len(sizes)) / sizes.clip(1)
        leaning = np.bincount(coder, label - means[item], len(given)) / (given + 5)
        leaning -= np.average(leaning, weights=given)
    return np.where(sizes > 0, means, means[sizes > 0].mean())
