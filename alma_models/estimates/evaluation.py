"""`evaluate`: the scores of systems against a truth that is uncertain."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from alma_models.data.annotations import Annotations
from alma_models.data.base import NO_ANSWER
from alma_models.data.sequences import Sequences
from alma_models.ensemble.ballots import adder, normalised
from alma_models.ensemble.link import ENOUGH_KNOWN
from alma_models.errors import AlmaError, require_choice, require_whole
from alma_models.estimates.answers import Evaluation, contrasts_of, differences, summarised
from alma_models.estimates.beliefs import Belief, ClassBelief
from alma_models.estimates.correction import Measure, Prior, Question, posterior_means
from alma_models.estimates.inputs import data_and_fit, level_for, require_classes
from alma_models.estimates.selection import Sampling, Selection
from alma_models.estimates.shares import LEAST_TRUST, assumptions, note_unused, with_trust
from alma_models.estimates.spans import SpanBelief, SpanRows, spans_by_sequence, throughout
from alma_models.estimates.systems import Systems, labels_of, systems_of, without_coders
from alma_models.intervals import as_percent, quantiles
from alma_models.text import counted, listed
from alma_models.unused import not_used

if TYPE_CHECKING:
    from alma_models.results.record import Fit

METRICS = ("accuracy", "precision", "recall", "f1")
TRUST = 8.0  # as for shares: `benchmarks/estimates.py` measures its coverage
_SWEEPS = 30
MOST_LEFT_OUT = 8  # more coders than this are left out in as many parts


def evaluate(
    predictions: Any,
    data: Any,
    metric: str | None = None,
    level: float | None = None,
    *,
    positive: Hashable | None = None,
    known: Any = None,
    sampling: Sampling = None,
    trust: float | None = None,
    against_coders: bool | None = None,
    seed: int = 0,
) -> Evaluation:
    """Score systems against the truth that the labels imply, without letting them vote.

    Known answers correct the scores, as they do in `estimate`. Without them, a system that is
    better than the coders together gets too low an estimate, so its interval reaches further up.

    Parameters
    ----------
    predictions : DataFrame, Series, mapping, path or list of coders' names
        A table has a row for each item and a column for each system. A list scores those coders as
        systems. For spans, a mapping gives each system's lists of tags, by sequence; a record or a
        file of sequences has the systems as its coders. A system that is among the coders loses
        its votes.
    data : annotations or Fit
        Class labels or sequences. This may also be anything that `read` takes.
    metric : {"accuracy", "precision", "recall", "f1"}, optional
        What ranks the systems: by default accuracy, or for spans their strict F1.
    level : float, optional
        The probability that each interval is to hold. By default it is .9, or a fit's own.
    positive : class, optional
        The class, or type of span, that precision, recall and F1 are of. By default they are
        averaged over the classes, and all spans count alike.
    known, sampling : optional
        These are as in `estimate`.
    trust : float, optional
        How many known answers the labels alone are worth. The default, 8, is what they are worth
        on real sets. Infinity believes a model: the fit's, or else Dawid-Skene.
    against_coders : bool, optional
        Whether to compare each system with coders who are left out in turn. By default that is
        done for class labels, and not for spans, where it takes up to eight more fits.
    seed : int
        The same seed gives the same result.

    Returns
    -------
    Evaluation
        Its `scores` with the ranks, the paired `contrasts`, and the `replacement` of a coder.

    Examples
    --------
    Of two simulated systems, one is always right and the other always says 1.

    >>> import pandas as pd
    >>> import alma_models as alma
    >>> data = alma.simulate("dawid_skene", items=40, coders=5, priors={"accuracy": 0.8})
    >>> systems = pd.DataFrame({"oracle": data.gold, "constant": 1})
    >>> alma.evaluate(systems, data).scores["rank"].to_dict()
    {'oracle': 1, 'constant': 2}
    """
    level = level_for(data, level)
    require_whole("seed", seed, 0)
    whole, fit = data_and_fit(data, "evaluate", ("classes", "sequences"), known)
    are_spans = isinstance(whole, Sequences)
    metrics = METRICS[are_spans:]
    metric = ("f1" if are_spans else "accuracy") if metric is None else metric
    require_choice("metric of spans" if are_spans else "metric", metric, metrics)
    systems = systems_of(predictions, whole)
    scoring = Scoring.of(whole, systems, positive)
    rest = without_coders(whole, systems.voters)
    systems, unlabelled = _checkable(systems, rest)
    belief = _belief(rest, sampling, fit, seed, trust == np.inf, systems)
    selection = belief.selection
    note_unused(belief, sampling, trust)
    prior, rng = with_trust(Prior(TRUST, LEAST_TRUST, 1), trust), np.random.default_rng(seed)

    measure, answered = _tallying(whole, systems.labels)
    question = Question(belief, measure, prior)
    mean, tallies = _tallies(whole, systems.labels, question, rng)
    usual = pd.DataFrame({name: scoring(mean, name) for name in metrics})
    order = np.argsort(-usual[metric].to_numpy(), kind="stable")
    names, usual = systems.names[order], usual.iloc[order].set_axis(systems.names[order])
    everything = np.stack([scoring(tallies[:, order], name) for name in metrics], axis=-1)
    chosen, items = everything[..., metrics.index(metric)], (belief.counts @ answered).astype(int)
    rows = pd.MultiIndex.from_product([names, pd.Index(metrics, name="metric")])
    table = summarised(everything.reshape(len(chosen), -1), rows, level)
    table["estimate"] = usual.to_numpy().ravel()
    contrasts = contrasts_of(chosen, names, level)
    first, second = (usual[metric].to_numpy()[side] for side in np.triu_indices(len(names), 1))
    contrasts["difference"] = first - second
    for row, pair in enumerate(order[np.transpose(np.triu_indices(len(names), 1))]):
        both = (systems.labels[:, pair] != NO_ANSWER).all(axis=1, keepdims=True)
        if answered[:, pair].all(axis=1).any() and np.ptp(1 * answered[:, pair], axis=1).any():
            shared = np.where(both, systems.labels[:, pair], NO_ANSWER)
            gap, gaps = (
                scoring(t, metric) @ [1, -1] for t in _tallies(whole, shared, question, rng)
            )
            contrasts.iloc[[row]] = differences(gaps[:, None], names[:1], level).assign(
                difference=gap
            )

    replacement = by_coder = None
    if against_coders or (against_coders is None and not are_spans):
        ranked = systems._replace(names=names, labels=systems.labels[:, order])
        paired = _against_coders(rest, ranked, question, seed, rng)
        if paired is not None:
            replacement, by_coder = paired.tables(names, scoring, metric, level)
        not_used("it takes two named coders", against_coders=against_coders and paired is None)
    notes = assumptions(belief, prior.trust, fit, selection.known)
    notes += _remarks(whole, systems, answered, selection, unlabelled)
    if replacement is not None:
        peers = listed(rest.coders[np.unique(rest.codes.coder)], MOST_LEFT_OUT)
        notes += (
            f"The coders who are left out in turn are {peers}. To ask whether a system can replace "
            "a person, name every LLM among them as a system too.",
        )
    return Evaluation(
        metric=metric,
        scores=_ranking(pd.DataFrame(table.xs(metric, level=1)), chosen, items[order], level),
        metrics=table,
        contrasts=contrasts,
        replacement=replacement,
        by_coder=by_coder,
        draws=pd.DataFrame(chosen, columns=names).rename_axis("draw"),
        level=level,
        known=selection.known,
        assumptions=notes,
        _heading=f"{scoring.title(metric)}, with {as_percent(level)} intervals, from {whole}",
    )


class Scoring(NamedTuple):
    """From mean tallies to a metric. A tally has, for each class in turn, the predictions of it
    that are right; then all those predictions; then the truths of it."""

    classes: pd.Index
    counted: np.ndarray  # the classes that precision and the like are of
    pooled: bool  # whether their tallies are added, or else their scores averaged

    @classmethod
    def of(cls, data: Annotations, systems: Systems, positive: Hashable | None) -> Scoring:
        classes = data.types if isinstance(data, Sequences) else data.classes
        if positive is not None:
            one = pd.Series([positive], dtype=object)
            if (chosen := require_classes(one, classes, "The entries of positive="))[0] < 0:
                raise AlmaError(f"positive= is empty. Choose from {listed(classes, 12)}.")
            return cls(classes, chosen, True)
        if isinstance(data, Sequences):
            return cls(classes, np.arange(len(classes)), True)
        used = np.unique(np.r_[data.codes.label, data.codes.known, systems.labels.ravel()])
        return cls(classes, used[used != NO_ANSWER], False)

    def __call__(self, tallies: np.ndarray, metric: str) -> np.ndarray:
        parts = tallies.reshape(*tallies.shape[:-1], 3, -1)
        parts = parts if metric == "accuracy" else parts[..., self.counted]
        if self.pooled or metric == "accuracy":
            parts = parts.sum(axis=-1, keepdims=True)
        right, said, true = np.moveaxis(parts, -2, 0)
        whole = (said + true) / 2 if metric == "f1" else true if metric == "recall" else said
        return (right / whole.clip(1e-9) * (said > 1e-9)).clip(0, 1).mean(axis=-1)

    def title(self, metric: str) -> str:
        if metric == "accuracy":
            return "Accuracy"
        if len(self.counted) == 1:
            return f"{metric.title()} of {listed(self.classes[self.counted])}"
        return metric.title() + (" of spans" if self.pooled else ", averaged over the classes")


def _checkable(systems: Systems, data: Annotations) -> tuple[Systems, int]:
    """Without their answers on items that no coder labelled, unless known answers sample those;
    and the number of such items."""
    silent, known = data.labels_per_item() == 0, data.codes.known != NO_ANSWER
    if not isinstance(data, Sequences) and data.codes.counts @ (silent & known) >= ENOUGH_KNOWN:
        return systems, 0
    dropped = silent & (systems.labels != NO_ANSWER).any(axis=1)
    labels = np.where(dropped[:, None], NO_ANSWER, systems.labels)
    if len(unscored := systems.names[(labels == NO_ANSWER).all(axis=0)]):
        raise AlmaError(
            f"No other coder labelled the items of {listed(unscored)}, so there is nothing to "
            f"score against. Read the people's labels too, or give {ENOUGH_KNOWN} known answers."
        )
    return systems._replace(labels=labels), int(data.codes.counts @ dropped)


def _belief(
    data: Annotations,
    sampling: Sampling | Selection,
    fit: Fit | None,
    seed: int,
    believed: bool = False,
    systems: Systems | None = None,
) -> Belief:
    if isinstance(data, Sequences):
        return SpanBelief(data, sampling, fit, seed)
    if systems is None:
        return ClassBelief(data, sampling, fit, seed)
    scope = (systems.labels != NO_ANSWER).any(axis=1)
    margins = {f"the answers of {listed(systems.names[:1])}": systems.labels[:, 0] + 1}
    return ClassBelief(data, sampling, fit, seed, believed=believed, scope=scope, margins=margins)


def _tallies(
    data: Annotations, labels: np.ndarray, question: Question, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Of items x systems of labels: systems x tally as estimated, and draws of that."""
    measure, answered = _tallying(data, labels)
    question, belief, systems = question._replace(measure=measure), question.belief, labels.shape[1]
    units = np.flatnonzero(answered.any(axis=1))

    def if_right(units: np.ndarray) -> np.ndarray:
        """What the tallies would gain if each system were the truth."""
        tallies = question.predicted(units).reshape(len(units), systems, 3, -1)
        return (tallies[:, :, 1:2] - tallies).reshape(len(units), -1)

    draws = posterior_means(question.tuned(units, if_right, systems), units, rng)
    draws, selection = draws.reshape(len(draws), systems, -1), belief.selection
    mean = draws.mean(axis=0)
    if isinstance(belief, ClassBelief) and selection.how != "class":
        unchecked = max(1 - selection.known * selection.is_sample / question.prior.trust, 0)
        part = unchecked * rng.random((*draws.shape[:2], 1)) ** 2
        draws = draws + part * _attenuation(data, labels, belief, units)
    return mean, draws


def _tallying(data: Annotations, labels: np.ndarray) -> tuple[Measure, np.ndarray]:
    """The tallies of each column of labels, side by side, and which units each column answers."""
    if not isinstance(data, Sequences):
        answered, one_hot = labels != NO_ANSWER, np.eye(len(data.classes) + 1)[:, :-1]

        def of_classes(units: np.ndarray, truth: np.ndarray) -> np.ndarray:
            said, true = one_hot[labels[units]], truth[:, None] * answered[units, :, None]
            return np.concatenate([said * true, said, true], axis=-1).reshape(len(units), -1)

        return of_classes, answered

    types, size = len(data.types), len(data.items) + 1
    answered = throughout(data, labels != NO_ANSWER)
    marked = [spans_by_sequence(data, tags.clip(0)) for tags in labels.T]

    def keys(rows: SpanRows) -> np.ndarray:
        return np.ravel_multi_index(rows.spans, (size, size, types))

    def of_spans(units: np.ndarray, truth: SpanRows) -> np.ndarray:
        true, tallies = truth.by_type(types), []
        for own, answers in zip(marked, answered.T, strict=True):
            right = truth.by_type(types, np.isin(keys(truth), keys(own)))
            tallies.append(np.c_[right, own.by_type(types)[units], true] * answers[units, None])
        return np.concatenate(tallies, axis=1)

    return of_spans, answered


def _attenuation(
    data: Annotations, labels: np.ndarray, belief: ClassBelief, units: np.ndarray
) -> np.ndarray:
    """Systems x tally: what each would gain if it were known to err independently of the coders.

    Against an uncertain truth, even a perfect system loses the items on which that is in doubt.
    How much of the loss is a system's own cannot be told without known answers. So an interval
    reaches up to this, while the estimate, in which the system has no say, leaves it out.
    """
    gains, classes = [], len(data.classes)
    for own in labels.T:
        answered = units[own[units] != NO_ANSWER]
        said, prior, counts = own[answered], belief.calibrated[answered], belief.counts[answered]
        by_label, truth = adder(said, classes, counts), prior
        for _ in range(_SWEEPS):  # of EM, for the system's confusion matrix
            truth = normalised(prior * normalised((by_label @ truth).T + 1 / classes).T[said])
        measure = _tallying(data, own[:, None])[0]
        gains.append(counts @ (measure(answered, truth) - measure(answered, prior)))
    return np.array(gains) / belief.counts[units].sum()


def _ranking(
    table: pd.DataFrame, draws: np.ndarray, items: np.ndarray, level: float
) -> pd.DataFrame:
    """From draws x systems, best first. Systems that are equal in a draw share the better rank."""
    draws = draws.round(12)
    places = np.stack([1 + (draws > own[:, None]).sum(axis=1) for own in draws.T], axis=1)
    low, high = np.quantile(places, quantiles(level), axis=0, method="nearest")
    table.insert(0, "items", items)
    return table.assign(
        rank=table["estimate"].rank(method="min", ascending=False).astype(int),
        rank_low=low,
        rank_high=high,
        best=((places == 1) / (places == 1).sum(axis=1, keepdims=True)).mean(axis=0),
    )


class Paired(NamedTuple):
    """Mean tallies as draws x parts of the coders x (system, coder) x systems x tally."""

    tallies: np.ndarray
    shared: np.ndarray  # parts x systems: the units that both answered
    coders: pd.Index | None  # if each part is one coder

    def tables(
        self, names: pd.Index, scoring: Scoring, metric: str, level: float
    ) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        def table(tallies: np.ndarray, rows: pd.Index, shared: np.ndarray) -> pd.DataFrame:
            system, coder = scoring(tallies, metric).swapaxes(0, 1).reshape(2, len(tallies), -1)
            scores = {"score": system.mean(axis=0), "coder_score": coder.mean(axis=0)}
            found = pd.DataFrame(scores, rows).join(differences(system - coder, rows, level))
            return found[shared.ravel() > 0]

        overall = table(self.tallies.sum(axis=1), names, self.shared.sum(axis=0))
        if self.coders is None:
            return overall, None
        rows = pd.MultiIndex.from_product([names, self.coders.rename("coder")])
        return overall, table(np.moveaxis(self.tallies, 1, 3), rows, self.shared.T)


def _against_coders(
    data: Annotations, systems: Systems, question: Question, seed: int, rng: np.random.Generator
) -> Paired | None:
    """Each part of the coders is scored beside the systems, on its items and against the others."""
    coders = np.unique(data.codes.coder)
    if data.anonymous or len(coders) < 2:
        return None
    alone, selection = len(coders) <= MOST_LEFT_OUT, question.belief.selection
    parts = np.array_split(
        coders if alone else rng.permutation(coders), min(len(coders), MOST_LEFT_OUT)
    )
    turns, shared = [], []
    for part in parts:
        others = without_coders(data, part)
        own = labels_of(data, _one_coder_each(data, part, rng))[:, None]
        # Where nobody else answered, there is nothing to score either of them against.
        checked = (others.labels_per_item() > 0) | (data.codes.known != NO_ANSWER) & (
            selection.how == "picked"
        )
        both = (systems.labels != NO_ANSWER) & (own != NO_ANSWER) & checked[:, None]
        pairs = np.c_[np.where(both, systems.labels, NO_ANSWER), np.where(both, own, NO_ANSWER)]
        measure, answered = _tallying(data, pairs)
        turns.append(Question(_belief(others, selection, None, seed), measure, question.prior))
        shared.append(answered[:, : len(systems.names)])
    if not len(units := np.flatnonzero(np.any(shared, axis=(0, 2)))):
        return None
    jointly = question._replace(
        measure=lambda units, truth: np.hstack([turn.measure(units, truth) for turn in turns]),
        expected=lambda units: np.hstack([turn.predicted(units) for turn in turns]),
    )
    tallies = posterior_means(jointly, units, rng)
    tallies = tallies.reshape(len(tallies), len(parts), 2, len(systems.names), -1)
    return Paired(tallies, np.sum(shared, axis=1), data.coders[coders] if alone else None)


def _one_coder_each(data: Annotations, coders: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Whether each label is by the one of these coders who is picked for its item or sequence."""
    item, coder = data.codes[:2]
    unit = (data.opens.cumsum() - 1)[item] if isinstance(data, Sequences) else item
    picked, theirs = (
        np.full(len(data.items), -1),
        rng.permutation(np.flatnonzero(np.isin(coder, coders))),
    )
    units, first = np.unique(unit[theirs], return_index=True)
    picked[units] = coder[theirs[first]]
    return picked[unit] == coder


def _remarks(
    data: Annotations, systems: Systems, answered: np.ndarray, selection: Selection, unlabelled: int
) -> tuple[str, ...]:
    remarks = []
    if unlabelled:
        remarks.append(f"Left out: {counted(unlabelled, 'item')} that no other coder labelled.")
    if not selection.is_sample:
        remarks.append("A system that is better than the coders together gets too low an estimate.")
    if len(systems.voters):
        remarks.append(f"The labels of {listed(data.coders[systems.voters], 8)} do not vote.")
    if len(partial := systems.names[answered.sum(axis=0) < answered.any(axis=1).sum()]):
        remarks.append(
            f"Each system is scored on the items that it answered, and {listed(partial)} left some "
            "out. That flatters one that skips the hard ones. Contrasts use the items of both."
        )
    return tuple(remarks)
