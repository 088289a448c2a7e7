"""`estimate`: the shares of the classes, or the mean of ratings."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from alma_models.data.annotations import Annotations
from alma_models.data.base import Data
from alma_models.data.label_sets import LabelSets
from alma_models.data.ratings import Ratings
from alma_models.errors import AlmaError, UnreliableFitWarning, require_whole, warn
from alma_models.estimates.answers import Estimate, contrasts_of, summarised
from alma_models.estimates.beliefs import Belief, ClassBelief, RatingBelief
from alma_models.estimates.correction import DRAWS, Prior, Question, posterior_means
from alma_models.estimates.inputs import data_and_fit, groups_of, is_fit, level_for
from alma_models.estimates.selection import Sampling
from alma_models.intervals import as_percent
from alma_models.text import counted, listed
from alma_models.unused import not_used

if TYPE_CHECKING:
    from alma_models.results.record import Fit

KINDS = ("classes", "label_sets", "ratings")
# Without known answers, the error of a share on real sets is about that of a sample of this many.
# `benchmarks/estimates.py` measures the coverage at this value and at others.
TRUST_PER_CLASS, MOST_CLASSES = 4.0, 6
RATINGS_TRUST = 10.0
LEAST_TRUST = 4.0
MOST_NUMBERS = 20  # that are taken for classes without being asked
FEW = 10  # known answers in a group


def estimate(
    data: Any,
    by: Any = None,
    level: float | None = None,
    *,
    judge: Hashable | Sequence[Hashable] | None = None,
    kind: str | None = None,
    classes: Sequence[Hashable] | None = None,
    known: Any = None,
    sampling: Sampling = None,
    trust: float | None = None,
    finite: bool = False,
    seed: int = 0,
) -> Estimate:
    """Estimate the true share of each class, or the mean of ratings, overall and by group.

    The labels predict each item's truth, and known answers correct the predictions' mean error. So
    the intervals hold even if the coders are all wrong together, or biased against one group.

    Parameters
    ----------
    data : annotations or Fit
        Class labels, label sets or ratings. This may also be anything that `read` takes. A named
        model's fit is followed if there are fewer than ten known answers.
    by : column name, or mapping from item to group, optional
        The name is that of a column of the table, or of the items' features. By default the groups
        are those that the data were read with, if any.
    level : float, optional
        The probability that each interval is to hold. By default it is .9, or a fit's own.
    judge : column name, or list of them, optional
        For a table with a row per item: the column that holds each judge's labels.
    kind, classes : optional
        For a table, these are as in `read`. With `kind="ratings"` the result is a mean.
    known : column name, path, or mapping from item to answer, optional
        The answers that you trust, such as people's labels of some of the items.
    sampling : {"random", "labels", "class", "picked"} or mapping, optional
        How those items were chosen: at random; by what the coders said of them or by their group;
        by their true class; or by hand, so that they say nothing of the others. A mapping gives
        each one's chance of being chosen. By default they are checked for being random.
    trust : float, optional
        How many known answers the labels alone are worth. The default is four for each class, up
        to 24, and ten for ratings. Infinity believes a model: the fit's, or else Dawid-Skene.
    finite : bool
        Whether the figures are of just these items, and not of a population that they stand for.
    seed : int
        The same seed gives the same result.

    Returns
    -------
    Estimate
        Its `shares`, or for ratings its `means`, and the `contrasts` between groups.

    Warns
    -----
    AlmaWarning
        If the known answers do not look like a random sample.

    Examples
    --------
    A simulated judge finds 60% of the posts toxic, where 30% are. People label one post in ten.

    >>> import numpy as np, pandas as pd
    >>> import alma_models as alma
    >>> rng = np.random.default_rng(0)
    >>> toxic = rng.random(2000) < 0.3
    >>> posts = pd.DataFrame({"llm": toxic | (rng.random(2000) < 0.43), "human": toxic})
    >>> posts["human"] = posts["human"].where(posts.index % 10 == 0)
    >>> share = alma.estimate(posts, judge="llm", known="human").shares.loc[True]
    >>> bool(share["low"] < 0.3 < share["high"] < 0.4)
    True
    """
    level = level_for(data, level)
    require_whole("seed", seed, 0)
    if is_read := isinstance(data, Data) or is_fit(data):
        given = {"judge": judge, "kind": kind, "classes": classes}
        not_used("the data have been read already", **{k: v is not None for k, v in given.items()})
    judges = judge if judge is None or isinstance(judge, list | tuple) else [judge]
    column, by = (by, None) if isinstance(by, Hashable) and not is_read else (None, by)
    if judges is not None and isinstance(known, Hashable) and known in judges:
        raise AlmaError(f"{listed([known])} is both a judge and the known answers. Choose one.")
    reading = {"coder": judges, "group": column, "kind": kind, "classes": classes}
    record, fit = data_and_fit(data, "estimate", KINDS, known, **reading)
    if not (is_read or kind or classes is not None):
        _refuse_numbers(record)
    group, groups = groups_of(record, by)
    found = draw_shares(record, fit, group, len(groups), sampling, trust, finite, seed)
    belief = found.belief
    note_unused(belief, sampling, trust)
    not_used(
        "known answers by class tell nothing of these items",
        finite=finite and belief.selection.how == "class",
    )

    is_mean = isinstance(record, Ratings)
    names = None if is_mean else record.classes.rename("true_class")
    rows = pd.Index(["all"], name="group") if names is None else names
    overall = summarised(found.overall, rows, level)
    draws = found.overall
    if len(groups):
        draws = found.by_group.reshape(len(draws), -1)
        rows = groups if names is None else pd.MultiIndex.from_product([groups, names])
    table = summarised(draws, rows, level)
    what = "The mean rating" if is_mean else "The shares of the classes"
    return Estimate(
        shares=None if is_mean else table,
        means=table if is_mean else None,
        overall=overall,
        contrasts=contrasts_of(found.by_group, groups, level, names),
        draws=pd.DataFrame(draws, columns=rows).rename_axis("draw"),
        level=level,
        known=found.known,
        assumptions=assumptions(belief, found.trust, fit, found.known) + _thin(found, groups),
        _heading=f"{what}, with {as_percent(level)} intervals, from {record}",
    )


class Shares(NamedTuple):
    """Draws x classes, and draws x groups x classes. Ratings have one class."""

    overall: np.ndarray
    by_group: np.ndarray
    belief: Belief
    trust: float
    known: int
    known_by_group: np.ndarray


def draw_shares(
    data: Annotations | LabelSets | Ratings,
    fit: Fit | None = None,
    group: np.ndarray | None = None,
    groups: int = 0,
    sampling: Sampling = None,
    trust: float | None = None,
    finite: bool = False,
    seed: int = 0,
    times: np.ndarray | float = 1.0,
    draws: int = DRAWS,
) -> Shares:
    """The posterior behind `estimate`. `group` has each item's, or -1.

    In a plan, an item counts several `times`, for others that were not simulated.
    """
    group = np.zeros(len(data.items), int) if group is None else group
    belief: Belief
    if isinstance(data, Ratings):
        belief = RatingBelief(data, sampling, group + 1, seed)
        prior = Prior(RATINGS_TRUST, 1, 0)
    else:
        asked = data.modelled
        assert isinstance(asked, Annotations)
        if isinstance(data, LabelSets) and not (sampling is None or isinstance(sampling, str)):
            raise AlmaError("For label sets, sampling= takes 'random', 'labels' or 'picked'.")
        regrouped = _regrouped(data, asked, group, groups)
        belief = ClassBelief(regrouped, sampling, fit, seed, believed=trust == np.inf)
        classes = len(asked.classes)
        prior = Prior(TRUST_PER_CLASS * min(classes, MOST_CLASSES), LEAST_TRUST, classes / 2)
    prior, belief.counts = with_trust(prior, trust), belief.counts * times
    question = Question(belief, lambda _, truth: truth, prior, draws=draws)
    rng = np.random.default_rng(seed)

    def means(units: np.ndarray) -> np.ndarray:
        centre = np.average(belief.expected(units), axis=0, weights=belief.counts[units])
        tuned = question.tuned(units, lambda units: belief.expected(units) - centre)
        return posterior_means(tuned, units, rng, finite)

    def among(items: np.ndarray) -> np.ndarray:
        if isinstance(data, Ratings):
            return means(items)
        if isinstance(data, LabelSets):  # each class is a question of yes or no
            width = len(data.classes)
            return np.stack([means(width * items + k)[:, 1] for k in range(width)], 1).clip(0, 1)
        shares = means(items).clip(0)
        return shares / shares.sum(axis=1, keepdims=True)

    overall = among(np.arange(len(data.items)))
    by_group = np.empty((len(overall), groups, overall.shape[1]))
    for number in range(groups):
        by_group[:, number] = among(np.flatnonzero(group == number))
    answered = data.answered("known") * getattr(data.codes, "counts", 1)
    known_by_group = np.bincount(group + 1, answered, groups + 1)[1 : groups + 1]
    return Shares(overall, by_group, belief, prior.trust, int(answered.sum()), known_by_group)


def with_trust(prior: Prior, trust: float | None) -> Prior:
    if trust is None:
        return prior
    if isinstance(trust, bool) or not isinstance(trust, Real) or not trust > 0:
        raise AlmaError(f"trust= is a number of known answers above 0, such as 20, not {trust!r}.")
    return prior._replace(trust=trust, least=min(prior.least, trust))


def note_unused(belief: Belief, sampling: Sampling, trust: float | None) -> None:
    selection, stated = belief.selection, sampling is not None
    not_used("there are no known answers", sampling=stated and not selection.known)
    not_used(
        f"the result follows {belief.basis}",
        sampling=stated and selection.known > 0 and selection.followed,
    )
    by_class = selection.how == "class"
    not_used("the known answers alone show the errors", trust=trust is not None and by_class)


def assumptions(belief: Belief, trust: float, fit: Fit | None, known: int) -> tuple[str, ...]:
    """What a result rests on, in sentences. It warns too, if that is an unreliable fit."""
    selection, found = belief.selection._replace(known=known), []
    if known:
        found.append(selection.note)
    if fit is not None or selection.followed:
        found.append(f"The predictions come from {belief.basis}.")
        if fit is not None and fit.run.problems and belief.basis.endswith(fit.model_name):
            found.append("That fit failed its checks, so do not rely on this result.")
            warn(f"The fit of {fit.model_name} failed its checks.", UnreliableFitWarning)
    if selection.how == "class" or (selection.is_sample and known >= trust):
        return tuple(found)
    if np.isinf(trust):
        return (*found, "The labels are taken at their word: no error is shared by all the coders.")
    return (
        *found,
        "Errors that all the coders share leave no trace in their labels. The intervals assume "
        f"that those are no larger than in a random sample of {counted(round(trust), 'item')}. "
        "Known answers for some random items would measure them instead.",
    )


def _refuse_numbers(data: Data) -> None:
    classes = pd.Series(data.classes if isinstance(data, Annotations) else [])
    if len(classes) > MOST_NUMBERS and pd.to_numeric(classes, errors="coerce").notna().all():
        raise AlmaError(
            f"The labels are {len(classes):,} different numbers. For their mean, say "
            "kind='ratings'. For the share of each, say kind='classes'."
        )


def _thin(found: Shares, groups: pd.Index) -> tuple[str, ...]:
    few = groups[found.known_by_group < FEW]
    if not (len(few) and found.belief.selection.is_sample):
        return ()
    if len(none := groups[found.known_by_group == 0]):
        warn(
            f"No known answer is in the groups {listed(none)}, so a bias of the coders there "
            "cannot be corrected. Add some before you compare the groups."
        )
    return (f"Fewer than {FEW} known answers check the coders in the groups {listed(few)}.",)


def _regrouped(data: Any, asked: Annotations, group: np.ndarray, groups: int) -> Annotations:
    """With a prevalence for each group. One for them all would pull the groups together."""
    if isinstance(data, LabelSets):
        if not groups:
            return asked
        group = (group % (groups + 1)).repeat(len(data.classes)) * len(data.classes)
        group += asked.codes.group
    elif not groups or np.array_equal(group, data.codes.group):
        return asked
    used, codes = np.unique(group, return_inverse=True)
    regrouped = asked.codes._replace(group=codes.astype(np.int32))
    return replace(asked, codes=regrouped, groups=pd.RangeIndex(len(used), name="group"))
