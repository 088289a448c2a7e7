"""What the functions return, from new fits, since a saved one brings its own columns."""

import functools
from contextlib import suppress

import numpy as np
import pandas as pd

import alma_models as alma
from tests.surface.describing import Entries, described, variables
from tests.surface.inputs import KINDS, data_of, saved
from tests.surface.names import MODELS

_STATISTICS = {
    "classes": ("votes", "pairs", "labels"),
    "label_sets": ("votes", "pairs", "labels"),
    "sequences": ("votes", "pairs", "labels", "lengths"),
    "mentions": ("pairs", "labels"),
    "comparisons": ("agreement", "position"),
    "best_worst": ("agreement", "position"),
    "ratings": ("values", "disagreement", "labels"),
}
_ADVISED = ("classes", "label_sets", "comparisons", "ratings")


@functools.cache
def _fit(kind):
    return alma.fit(data_of(kind), method=KINDS[kind][1], draws=20, max_steps=9)


def of_fit(kind) -> Entries:
    yield from described("fit", _fit(kind))
    yield from variables("idata", _fit(kind).to_arviz(log_likelihood=False))


def of_kind(kind) -> Entries:
    data = data_of(kind)
    yield from described("data", data)
    yield from described("data.to_frame()", data.to_frame())
    yield from described("score", alma.score(saved(KINDS[kind][0])))
    for rule in KINDS[kind][2]:
        options = {"tolerance": 5} if rule == "greedy_consensus" else {}
        yield f"options of {rule}", sorted(options)
        yield from described(rule, alma.aggregate(data, rule, **options))
    if kind in _ADVISED:
        yield from described("next_labels", alma.next_labels(saved(KINDS[kind][0]), 3))


def of_the_rest() -> Entries:
    fit, data, ranked = saved("gibbs"), data_of("classes"), saved("comparisons")
    best = {"coder_groups": [list(data.coders[:2])], "seed": 0, "device": "cpu", "progress": False}
    yield "options of aggregate", sorted(best)
    yield from described("aggregate", alma.aggregate(data, **best))
    yield from described("score(against='votes')", alma.score(fit, against="votes"))
    yield from described("agreement", agreement := alma.agreement(data))
    yield "agreement.coefficients.index", list(agreement.coefficients.index)
    yield from described("datasets", alma.datasets())
    yield "datasets.index", list(alma.datasets().index)
    yield from described("beats", alma.beats(ranked))
    yield from described("diagnose", alma.diagnose(fit, predictive=False))
    yield from variables("idata", fit.idata)
    yield from described("loo", alma.loo(fit))
    yield from described("compare", table := alma.compare({"a": fit, "b": fit}))
    yield from described("compare.attrs", table.attrs)
    yield from described("predictive_check", alma.predictive_check(fit, replicates=20))
    yield from described("predict", alma.predict(fit, data))
    pairs = {"features": None, "coder_features": None, "personal": False}
    yield "options of predict", sorted(pairs)
    yield from described("predict for pairs", alma.predict(ranked, ranked.data, **pairs))
    yield from described("replay", alma.replay(data, budget=60, step=30, runs=2))
    shared = {"data": data, "method": "vb", "max_steps": 9}
    yield from described("fit_many", alma.fit_many({"a": {"model": "dawid_skene"}}, **shared))
    rows = data.to_frame()
    groups = dict(zip(data.items, "gh" * len(data.items), strict=False))
    yield from described("fit by group", alma.fit(alma.read(rows, group=groups), method="vb"))


def of_criticism(kind) -> Entries:
    fit = saved(KINDS[kind][0])
    yield from described("predict", alma.predict(fit, fit.data))
    yield from described("aggregate", alma.aggregate(fit.data))
    yield from described("diagnose", alma.diagnose(fit))
    for name in _STATISTICS[kind]:
        yield from described(f"check of {name}", alma.predictive_check(fit, name, replicates=20))
    for unit in fit.data.units:
        yield from variables(f"idata by {unit}", fit.to_arviz(True, unit))
    yield from described("kfold", alma.kfold(_fit(kind), folds=2))
    if fit.run.gives == "exact":
        yield from described("loo", alma.loo(fit))
        yield from described("waic", alma.waic(fit))


def of_model(name) -> Entries:
    model = MODELS[name]
    for kind in model.kinds:
        data = data_of(kind)
        if model.features:
            sizes = np.random.default_rng(0).normal(size=(len(data.items), 2))
            data = alma.read(data.to_frame(), kind=kind, features=pd.DataFrame(sizes, data.items))
        fit = _quick_fit(data, model)
        yield from described(f"fit of {kind}", fit)
        yield from variables(f"idata of {kind}", fit.to_arviz(log_likelihood=False))


def _quick_fit(data, model):
    """Not by `vb`, whose posterior leaves out the deterministic sites."""
    if model.method == "adam":
        return alma.fit(data, model, max_epochs=2)
    if model.name != "bsc":  # the first release refused it `map`, so its record is of `svi`
        with suppress(alma.AlmaError):  # its density has no peak
            return alma.fit(data, model, method="map", max_steps=1)
    return alma.fit(data, model, method="svi", max_steps=1, draws=8)
