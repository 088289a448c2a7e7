"""How often each method's 90% intervals hold the values from which the data were simulated.

`python -m benchmarks.coverage` prints the table. Arguments choose rows by a part of the name.
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import alma_models as alma

MODELS = alma.models
CHOICES = {"items": 60, "coders": 12, "labels_per_item": 24}
FAIR = {"accuracy": 0.75, "strength": 12, "prevalence": 10}
SHORT = {"nuts": {"chains": 2, "draws": 400, "warmup": 200}, "gibbs": {"chains": 2, "draws": 400}}


class Case(NamedTuple):
    simulate: Callable[..., Any]
    model: Any
    methods: str
    sets: int  # the errors within one set go together, so it takes many


def _from_prior(model: Any, methods: str, sets: int, **sizes: Any) -> Case:
    return Case(partial(alma.simulate, model, **sizes), model, methods, sets)


def _five_stars(seed: int) -> alma.Ratings:
    """Simulated: skewed stars. An item's value is the mean of all the crowd's possible ratings."""
    rng, cuts = np.random.default_rng(seed), np.array([-2.2, -1.6, -0.9, 0.0])

    def stars(standing: np.ndarray, coder: np.ndarray) -> np.ndarray:
        error = noise[coder] * rng.normal(size=coder.shape)
        return 1 + np.searchsorted(cuts, bias[coder] + scale[coder] * standing[:, None] + error)

    standing, (bias, scale, noise) = rng.normal(size=150), rng.normal(size=(3, 2000))
    bias, scale, noise = 0.4 * bias, 1 + 0.2 * scale, 0.7 * np.exp(0.3 * noise)
    coder = rng.permuted(np.tile(np.arange(25), (150, 1)), axis=1)[:, :5]
    gold = stars(standing, np.tile(np.arange(2000), (150, 1))).mean(axis=1)
    item = np.arange(150).repeat(5)
    rows = {"item": item, "coder": coder.ravel(), "label": stars(standing, coder).ravel()}
    return alma.read(pd.DataFrame(rows), kind="ratings", gold=pd.Series(gold))


_DAWID_SKENE = MODELS.dawid_skene(**FAIR)
_CROWD = {"items": 1500, "coders": 60, "labels_per_item": 3, "classes": 3}
_PANEL = {"items": 600, "coders": 5, "labels_per_item": 3, "classes": 2}
_HABITS = MODELS.bradley_terry(reliability=True, position_bias=True)
CASES = {
    "dawid_skene, crowd": _from_prior(_DAWID_SKENE, "gibbs vb svi", 12, **_CROWD),
    "dawid_skene, panel": _from_prior(_DAWID_SKENE, "gibbs vb svi", 80, **_PANEL),
    "consensus, crowd": Case(
        partial(alma.simulate, _DAWID_SKENE, **_CROWD), None, "gibbs vb aggregate", 12
    ),
    "consensus, panel": Case(
        partial(alma.simulate, _DAWID_SKENE, **_PANEL), None, "gibbs vb aggregate", 80
    ),
    "shared_mistakes": Case(
        partial(alma.simulate, MODELS.one_coin(**FAIR), **_CROWD | {"classes": 8}),
        MODELS.shared_mistakes,
        "gibbs vb",
        12,
    ),
    "rating": _from_prior(MODELS.rating, "nuts svi", 40, items=100, coders=20, labels_per_item=5),
    "rating, stars": Case(_five_stars, MODELS.rating, "nuts svi", 16),
    "thurstone": _from_prior(MODELS.thurstone, "nuts laplace svi", 16, **CHOICES),
    "best_worst": _from_prior(MODELS.best_worst, "nuts laplace svi", 16, **CHOICES),
    "bradley_terry, habits": _from_prior(_HABITS, "nuts svi", 24, ties=True, **CHOICES),
    "gppl": _from_prior(MODELS.gppl(inducing=20), "svi", 24, **CHOICES),
    "clustered_gppl": _from_prior(
        MODELS.clustered_gppl(inducing=20, groups=2), "svi", 24, **CHOICES
    ),
    "crowd_gppl": _from_prior(MODELS.crowd_gppl(inducing=20, factors=2), "svi", 64, **CHOICES),
}


def held(fit: Any, data: Any) -> dict[str, float]:
    """The share of the true values inside their intervals, and how well the items are ordered."""
    truths = dict(data.parameters or {})

    def share(table: Any, column: str, truth: Any) -> float:
        if column.format("_low") not in table:
            return np.nan
        low, high = (table[column.format(end)].to_numpy() for end in ("_low", "_high"))
        return float(np.mean((low <= np.asarray(truth)) & (np.asarray(truth) <= high)))

    if "confusion" in truths:
        by_class = truths["confusion"].diagonal(axis1=1, axis2=2)
        shares = getattr(fit, "prevalence", None)
        return {
            "coders": share(fit.coders, "accuracy{}", by_class @ truths["prevalence"]),
            "by class": share(fit.coders, f"accuracy{{}}[{data.classes[0]}]", by_class[:, 0]),
            "prevalence": share(
                {} if shares is None else shares, "prevalence{}", truths["prevalence"]
            ),
        }
    if "accuracy" in truths:
        return {"coders": share(fit.coders, "accuracy{}", truths["accuracy"][:, 0])}
    found = {
        "items": share(fit.labels, "label{}", data.gold),
        "ranks": share(fit.labels, "rank{}", data.gold.rank(ascending=False)),
    }
    found["Spearman"] = alma.score(fit).spearman
    for trait in {"noise", "reliability"} & truths.keys():
        found["coders"] = share(fit.coders, trait + "{}", truths[trait])
    return found


def coverage(name: str, method: str) -> pd.DataFrame:
    """A row for each simulated set."""
    case, options = CASES[name], {"method": method, "progress": False, **SHORT.get(method, {})}

    def of_set(seed: int) -> dict[str, float]:
        data = case.simulate(seed=seed)
        if method == "aggregate":
            return held(alma.aggregate(data), data)
        return held(alma.fit(data, case.model, **options), data)

    with warnings.catch_warnings(action="ignore", category=alma.AlmaWarning):
        return pd.DataFrame(map(of_set, range(case.sets))).dropna(axis=1, how="all")


if __name__ == "__main__":
    for name, case in CASES.items():
        for method in case.methods.split():
            if not sys.argv[1:] or any(part in f"{name} by {method}" for part in sys.argv[1:]):
                found = coverage(name, method)
                shares = (f"{k} {v.mean():.3f} ± {v.sem():.3f}" for k, v in found.items())
                print(f"{name} by {method}:", *shares, sep="  ", flush=True)
