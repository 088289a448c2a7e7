"""Predicting utilities, and the outcomes of comparisons."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from numpyro import handlers

from alma_models.data.comparisons import OUTCOMES
from alma_models.data.features import Features
from alma_models.data.names import locate
from alma_models.data.ranking import Ranking, ranking_table
from alma_models.errors import AlmaError, require_whole, warn
from alma_models.inference.binding import BoundModel
from alma_models.inference.compiling import compiled, tracing
from alma_models.inference.devices import DeviceChoice, find_devices, place
from alma_models.inference.posterior import Arrays
from alma_models.inference.problem import LABEL
from alma_models.likelihoods.choices import ChoiceDesign, Clustered, Habits, Logistic, Probit
from alma_models.models import remedies
from alma_models.prediction import unseen
from alma_models.prediction.asking import Question, question
from alma_models.results.record import Fit
from alma_models.text import counted, either, listed
from alma_models.unused import not_used

DRAWS = 1000
_BUDGET, _LEAST_DRAWS = 50_000_000, 50  # draws x pairs, and draws


def predict(
    fit: Fit,
    data: Any,
    seed: int,
    device: DeviceChoice,
    progress: bool | None,
    *,
    features: Any = None,
    coder_features: Any = None,
    personal: bool = True,
) -> Ranking:
    """Items and coders are matched by name. Any labels in `data` are not used."""
    require_whole("seed", seed, 0)
    bound, rng = fit._bound(), np.random.default_rng(seed)
    if not bound.model.built_in:
        raise AlmaError(
            f"predict knows only the package's models of choices, not {fit.model_name}."
        )
    asked, draws = question(fit, data, features, coder_features), fit._posterior.flat(DRAWS)
    noise = np.zeros if fit.run.gives == "point" else rng.standard_normal  # a point stays one
    untouched = rng.bit_generator.state
    by_item, new = _of_items(bound, draws, asked, noise)
    labels = ranking_table(by_item["utility"], asked.items).assign(new=new)
    known = locate(asked.coders, fit.data.coders[: 0 if fit.data.anonymous else None])
    coders = fit.coders.reset_index(drop=True).reindex(known).set_axis(asked.coders)

    chances = None
    if asked.pairs is not None and asked.coder is not None:
        by_coder = _of_coders(bound, draws, asked, known, noise, personal)
        coder = (
            asked.coder % (len(known) + 1) if personal else np.full(len(asked.coder), len(known))
        )
        once = np.ones(len(coder), np.float32)
        design = ChoiceDesign(asked.pairs.T, coder, once, once, len(known) + 1)
        step = -(-len(draws["utility"]) // max(_BUDGET // len(coder), _LEAST_DRAWS))
        few = {name: values[::step] for name, values in (by_item | by_coder).items()}
        mean = _chances(likelihood_of(bound), *place((design, few), find_devices(device)[:1]))
        mean = np.asarray(mean, float) + 0.0  # an impossible tie would be written as -0.0
        chances = pd.DataFrame(mean, _rows(asked), list(OUTCOMES))
    described = asked.coder_features is not None and "coder_weight" in draws
    not_used(
        f"{fit.model_name} has learnt nothing of such data",
        features=asked.features is not None and not bound.model.features,
        coder_features=(asked.coder_features or coder_features) is not None and not described,
    )
    not_used("there are no pairs", personal=not personal and chances is None)
    not_used("no sampler runs", progress=progress)
    not_used("nothing new has to be drawn", seed=seed and rng.bit_generator.state == untouched)
    coders = coders.assign(new=known < 0)
    return Ranking(labels, chances, coders, fit.model_name, _utilities=by_item["utility"])


def _of_items(
    bound: BoundModel, draws: Arrays, asked: Question, noise: unseen.Noise
) -> tuple[Arrays, Any]:
    """Draws x items, and which items are new: by their name, or by their features."""
    data, position = bound.data, locate(asked.items, bound.data.items)
    new, rows = position < 0, None
    if bound.model.features and asked.features is not None:
        rows = _matching(asked.features, data.features, "item")
        new |= ~np.isclose(rows, data.features.take(position).dense(), atol=1e-5).all(axis=1)
        new |= data.labels_per("item")[position] == 0
    found: Arrays = {
        k: draws[k][:, position] for k in ("utility", "factor", "offset") if k in draws
    }
    if not new.any():
        return found, new
    strangers = f"{counted(int(new.sum()), 'item')} that the fit has not seen: "
    strangers += listed(asked.items[new])
    if rows is not None:
        fresh = unseen.from_features(draws, bound.priors, rows[new], noise)
    elif bound.model.features:
        raise AlmaError(f"There are {strangers}. Describe the items with features=.")
    else:
        warn(
            f"{bound.model.name} knows only the prior of {strangers}. "
            f"{either(remedies.UNSEEN_ITEMS)} can score new items."
        )
        fresh = unseen.without_features(draws, bound.priors, int(new.sum()), noise)
    for name, values in found.items():
        values[:, new] = fresh[name]
    return found, new


def _of_coders(
    bound: BoundModel,
    draws: Arrays,
    asked: Question,
    known: np.ndarray,
    noise: unseen.Noise,
    personal: bool,
) -> Arrays:
    """Draws x coders, and last the typical coder, who also stands for any that are new.

    Unless it is `personal`, that coder goes by the consensus alone.
    """
    position = np.append(known, -1)
    margin = draws.get("usual_tie_margin", np.zeros(1))
    typical: dict[str, Any] = {"reliability": 1, "position_bias": 0, "loading": 0, "membership": 0}
    typical |= {"tie_margin": margin[:, None]}
    for name, usual in (("position_bias", "usual_position_bias"), ("membership", "share")):
        if personal and usual in draws:
            typical[name] = draws[usual][:, None]
    found = {name: draws[name][:, position] for name in typical if name in draws}
    for name, values in found.items():
        values[:, position < 0] = typical[name]
    if "usual_tie_margin" in draws:
        found.setdefault("tie_margin", margin)
    if "coder_weight" in draws and asked.coder_features is not None:
        new = np.flatnonzero(known < 0)
        rows = _matching(asked.coder_features, bound.data.coder_features, "coder")[new]
        found["loading"][:, new] = unseen.loadings(draws, bound.priors, rows, noise)
    return found


def _matching(given: Features, fitted: Features, role: str) -> np.ndarray:
    """Dense rows, with the columns in the fit's order."""
    order = locate(fitted.names, given.names)
    if isinstance(given.names, pd.RangeIndex) or isinstance(fitted.names, pd.RangeIndex):
        order = order if (order >= 0).all() else np.arange(len(fitted.names))
    if len(given.names) != len(fitted.names) or (order < 0).any():
        raise AlmaError(
            f"The fit's {role} features are {listed(fitted.names)}, and these are "
            f"{listed(given.names)}. Give the same ones."
        )
    return given.dense()[:, order]


def likelihood_of(bound: BoundModel) -> type[Logistic]:
    """The likelihood of pairs that has the model's noise."""
    found = []

    def look(design: Any, labels: Any, priors: Any) -> None:
        sites = handlers.trace(handlers.seed(bound.program, 0)).get_trace(design, labels, priors)
        found.append(isinstance(sites[LABEL]["fn"], Probit))

    with tracing():
        jax.eval_shape(look, *bound.whole, bound.priors)
    return Probit if found[0] else Logistic


@compiled("link")
def _chances(link: type[Logistic], design: ChoiceDesign, draws: Arrays) -> jax.Array:
    def add(total: jax.Array, draw: Any) -> tuple[jax.Array, None]:
        habits, utility = Habits(*map(draw.get, Habits._fields)), draw["utility"]
        likelihood = link(design, utility, habits, draw.get("factor"), draw.get("loading"))
        if "membership" in draw:  # the consensus is one more community, of those who have none
            share = draw["membership"]
            share = jnp.column_stack([share, ~share.any(axis=1)])
            utilities = jnp.vstack([utility + draw["offset"].T, utility])
            likelihood = Clustered(design, utilities, habits, share)
        return total + likelihood.probabilities(), None

    total = jax.lax.scan(add, jnp.zeros((len(design.coder), len(OUTCOMES))), draws)[0]
    return total / total.sum(axis=1, keepdims=True)


def _rows(asked: Question) -> pd.MultiIndex:
    assert asked.pairs is not None
    levels, codes = [asked.items] * 2, list(asked.pairs.T)
    names = ["first_item", "second_item"]
    if len(asked.coders):
        return pd.MultiIndex(
            [asked.coders, *levels], [asked.coder, *codes], names=["coder", *names]
        )
    return pd.MultiIndex(levels, codes, names=names)
