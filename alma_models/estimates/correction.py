"""The posterior of means over items, when the labels predict the truth and known answers check it.

A mean is that of the predictions, which every item has, plus that of their errors, which only known
answers show (Angelopoulos et al. 2023). Nothing is assumed of the errors: their distribution has a
Dirichlet process prior, so the posterior is a Bayesian bootstrap (Rubin 1981) over the known
answers and some imagined ones, which stand for the prior.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from alma_models.ensemble.ballots import adder
from alma_models.ensemble.link import ENOUGH_KNOWN
from alma_models.errors import AlmaError
from alma_models.estimates.beliefs import Belief

DRAWS = 4000
_IMAGINED = 400  # rows that stand for the prior's base distribution
_EXACT = 600  # rows; the sum of more is as good as normal
_SKETCH = 1000  # the rank of a normal's covariance
_CHUNK = 20_000
_FADE = 30  # known answers, at which half of the allowance for surprises is made
_UNSEEN = 2  # answers, with which the upper limit after a count of 0 is at least Jeffreys's
_SHRINKAGE = 10  # known answers, which say that the predictions need no tuning
_LEAST = 0.5  # the prior's worth in a stratum, however small

Measure: TypeAlias = Callable[[np.ndarray, Any], np.ndarray]  # (units, their truth) to their rows
Rows: TypeAlias = Callable[[np.ndarray], np.ndarray]


class Prior(NamedTuple):
    """What the labels are worth against known answers.

    Attributes
    ----------
    trust : float
        How many known answers they are worth alone. Each real one takes the place of one of those,
        so that biased coders cannot outweigh a sample.
    least : float
        What they are still worth beside any number.
    surprises : float
        How many answers are imagined without regard to the labels, as Jeffreys's prior adds half a
        count. Else a sample that shows no error would rule errors out.
    """

    trust: float
    least: float
    surprises: float


class Question(NamedTuple):
    """Quantities to average, which `measure` gives in a row for each unit.

    It must be linear in the truth. `expected` may replace its value at the belief's own mean.
    """

    belief: Belief
    measure: Measure
    prior: Prior
    expected: Rows | None = None
    draws: int = DRAWS

    def predicted(self, units: np.ndarray) -> np.ndarray:
        if self.expected is not None:
            return self.expected(units)
        return self.measure(units, self.belief.expected(units))

    def errors(self, units: np.ndarray) -> np.ndarray:
        return self.measure(units, self.belief.known(units)) - self.predicted(units)

    def tuned(self, units: np.ndarray, control: Rows, blocks: int = 1) -> "Question":
        """With predictions that are moved along `control` as far as the known answers among these
        units bear out, as in the power tuning of PPI++. Each block of columns has its own step."""
        selection = self.belief.selection
        sample = units[selection.weight[units] > 0][:_CHUNK]
        weights = self.belief.counts[sample] * selection.weight[sample]
        if not selection.is_sample or self.belief.counts[sample].sum() < ENOUGH_KNOWN:
            return self
        errors, controls = (
            (rows - np.average(rows, axis=0, weights=weights)).reshape(len(rows), blocks, -1)
            for rows in (self.errors(sample), control(sample))
        )
        slope, sizes = weights @ (errors * controls).sum(-1), np.square(controls).sum(-1)
        # A slope rests on the answers that stand out, and a rare class may have one or none. The
        # step would then fit away the very errors by which the interval is to be measured.
        some = units[:: -(-len(units) // _CHUNK)]
        usual = control(some) - np.average(control(some), axis=0, weights=self.belief.counts[some])
        usual = np.square(usual).reshape(len(some), blocks, -1).sum(-1)
        size = np.maximum(
            weights @ sizes, weights.sum() * np.average(usual, 0, self.belief.counts[some])
        )
        telling = (weights @ sizes) ** 2 / (weights * selection.weight[sample] @ sizes**2 + 1e-300)
        step = (slope / (size + 1e-12) * telling / (telling + _SHRINKAGE)).clip(-1, 1)
        step = step.repeat(errors.shape[-1])
        return self._replace(expected=lambda units: self.predicted(units) + step * control(units))


def posterior_means(
    question: Question, units: np.ndarray, rng: np.random.Generator, finite: bool = False
) -> np.ndarray:
    """Draws x quantities, in the population that these units come from or, if `finite`, in them."""
    belief = question.belief
    if belief.selection.how == "class":
        return _by_true_class(question, units, rng)
    counts, strata = belief.counts[units], belief.selection.stratum[units]
    mean, predicted = _bootstrap_mean(question.predicted, units, counts, rng, question.draws)
    error = sum(
        share * _mean_error(question, units[strata == stratum], share, rng)
        for stratum, share in enumerate(np.bincount(strata, counts) / counts.sum())
        if share
    )
    if not finite:
        return predicted + error + _model_spread(question, units, rng)
    sample = units[belief.selection.weight[units] > 0]
    unseen, usual = 1 - belief.counts[sample].sum() / counts.sum(), np.mean(error, axis=0)
    seen = belief.counts[sample] @ question.errors(sample) / counts.sum() if len(sample) else 0
    spread = np.sqrt(unseen) * (error - usual) + _model_spread(question, units, rng)
    return mean + seen + unseen * usual + spread


def _mean_error(
    question: Question, units: np.ndarray, share: float, rng: np.random.Generator
) -> np.ndarray:
    """Draws of the predictions' mean error in one stratum, which has this share of the prior."""
    belief, prior = question.belief, question.prior
    sample = units[belief.selection.weight[units] > 0]
    counts, weight = belief.counts[sample], belief.selection.weight[sample]
    if len(sample):  # unequal weights are worth fewer answers (Kish 1965), and this is their sum
        weight = weight * (counts @ weight) / (counts @ weight**2)
    known = counts @ weight
    trust = min(share * prior.trust, belief.counts[units].sum())
    plausible = max(trust - known, share * prior.least, _LEAST)

    chosen = rng.choice(units, _IMAGINED, p=belief.counts[units] / belief.counts[units].sum())
    truth, as_believed, as_any, classes = belief.imagined(chosen, rng)
    imagined = question.measure(chosen, truth) - question.measure(chosen, belief.expected(chosen))
    allowance = share * known / (known + _FADE)
    surprising = allowance * prior.surprises
    if known:  # none are needed once the sample shows errors in every quantity that can have them
        seen = (counts * weight**2)[:_EXACT] @ question.errors(sample[:_EXACT]) ** 2
        surprising /= 1 + seen[imagined.any(axis=0)].min(initial=np.inf)
    worth = plausible * as_believed / as_believed.sum() + surprising * as_any / as_any.sum()
    if known and classes is not None:  # a bootstrap would rule out a class that the sample lacks
        lacking = as_any * ~np.isin(classes, belief.known(sample).argmax(axis=1))
        worth += allowance * _UNSEEN * lacking / (lacking.sum() or 1)
    imagined -= np.average(imagined, axis=0, weights=worth)  # the prior has no side
    total = _bootstrap_sums(imagined.__getitem__, np.arange(_IMAGINED), worth, rng, question.draws)[
        1
    ]
    if known:
        total += _bootstrap_sums(question.errors, sample, counts, rng, question.draws, weight)[1]
    return total[:, 1:] / total[:, :1]


def _model_spread(question: Question, units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What a fitted model is unsure of by its own account, as deviations from 0."""
    counts = question.belief.counts[units]
    means = [counts @ question.measure(units, t) for t in question.belief.by_model(units)]
    if len(means) < 2:
        return np.zeros(1)
    deviations = (means - np.mean(means, axis=0)) / counts.sum() / np.sqrt(len(means) - 1)
    return rng.standard_normal((question.draws, len(means))) @ deviations


def _by_true_class(question: Question, units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Where known answers were collected class by class, they show only how each class is labelled.

    The classes' shares are those that would give the mean prediction (Rogan & Gladen 1978). Every
    known answer serves all units, so each call makes the same draws from them.
    """
    belief, shared = question.belief, np.random.default_rng(0)
    answered = np.flatnonzero(belief.selection.weight)
    if not len(units := np.setdiff1d(units, answered)):
        raise AlmaError(
            "With sampling='class' the result is of the items that have no known answer, and some "
            "group has none. Give the known answers' items no group."
        )
    answers = belief.known(answered).argmax(axis=1)
    everyone = np.arange(len(belief.counts))
    apparent = belief.expected(everyone).argmax(axis=1)
    classes = belief.expected(units[:1]).shape[1]
    evenly = 1 / np.bincount(apparent)[apparent]
    imagined = shared.choice(everyone, _IMAGINED // 4, p=evenly / evenly.sum())

    def predictions(units: np.ndarray) -> np.ndarray:
        return np.c_[belief.expected(units), question.predicted(units)]

    def given(true_class: int) -> np.ndarray:
        own = answered[answers == true_class]

        def rows(units: np.ndarray) -> np.ndarray:
            truth = np.eye(classes)[np.full(len(units), true_class)]
            error = question.measure(units, truth) - question.predicted(units)
            return np.c_[belief.expected(units), error]

        worth = np.r_[belief.counts[own], np.full(len(imagined), 1 / len(imagined))]
        return _bootstrap_mean(rows, np.r_[own, imagined], worth, shared, question.draws)[1]

    mean = _bootstrap_mean(predictions, units, belief.counts[units], rng, question.draws)[1]
    by_class = np.stack([given(true_class) for true_class in range(classes)], axis=1)
    shares = (mean[:, None, :classes] @ np.linalg.pinv(by_class[..., :classes])).clip(1e-9)
    shares /= shares.sum(axis=-1, keepdims=True)
    return mean[:, classes:] + (shares @ by_class[..., classes:])[:, 0]


def _bootstrap_mean(
    rows: Rows, units: np.ndarray, worth: np.ndarray, rng: np.random.Generator, draws: int
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of some rows, and draws of it."""
    total, sums = _bootstrap_sums(rows, units, worth, rng, draws)
    return total[1:] / total[0], sums[:, 1:] / sums[:, :1]


def _bootstrap_sums(
    rows: Rows,
    units: np.ndarray,
    worth: np.ndarray,
    rng: np.random.Generator,
    draws: int,
    weight: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The sum of (1, row) over units, each counted `worth` times, and draws of it in which the
    counts are Gamma(worth). Normalised, those counts are Dirichlet."""

    def weighted(part: slice) -> np.ndarray:
        table = np.c_[np.ones(len(units[part])), rows(units[part])]
        return table if weight is None else table * weight[part, None]

    if len(units) <= _EXACT:
        table = weighted(slice(None))
        return worth @ table, rng.standard_gamma(worth, (draws, len(units))) @ table
    # Rows added with random signs have the covariance of them all, in a table of a fixed size.
    total: Any = 0.0
    sketch: Any = 0.0
    for part in (slice(start, start + _CHUNK) for start in range(0, len(units), _CHUNK)):
        table = weighted(part)
        signs = rng.choice([-1, 1], len(table)) * np.sqrt(worth[part])
        total += worth[part] @ table
        sketch += adder(np.arange(len(table)) % _SKETCH, _SKETCH, signs) @ table
    sketch = np.linalg.qr(sketch, mode="r")  # the same covariance, with fewer rows to draw for
    return total, total + rng.standard_normal((draws, len(sketch))) @ sketch
