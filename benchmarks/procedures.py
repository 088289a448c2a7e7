"""How each published table is measured. A config names one of these in `notes.procedure`.

Each yields the table's rows: a name, and its measures. A measure is a number, or a mean and a
standard deviation.
"""

import json
import warnings
from collections.abc import Iterator
from typing import Any

import pandas as pd

import alma_models as alma
from alma_models.configuration.config import Config
from alma_models.configuration.runs import arguments_of
from alma_models.errors import UnreliableFitWarning, warn
from benchmarks import ezcoref, learning, preference_sets
from benchmarks.preference_accuracy import held_out_topics

Rows = Iterator[tuple[str, dict[str, Any]]]

_kept: dict[str, Any] = {}  # several tables read the same fits of RTE


def rules(config: Config) -> Rows:
    for name, result, data in _results(config):
        score = alma.score(result, data)
        measures = {"accuracy": score.accuracy, "right": score.correct, "ties": score.ties}
        if "eliminated" in result.coders:
            measures["coders left"] = (~result.coders["eliminated"]).sum()
        yield name, measures


def items_right(config: Config) -> Rows:
    for name, result, data in _results(config, keep=True):
        yield name, {"right": alma.score(result, data).correct}


def profiles(config: Config) -> Rows:
    """The one profile of a pooled model, and each of a community model."""
    for name, fit, _ in _results(config, keep=True):
        if fit.communities is None:
            prevalence = fit.prevalence["prevalence"]["1"]
            yield name, _by_class(fit.coders.iloc[0]) | {"share": prevalence}
        else:
            for size, (_, row) in zip(
                ("larger", "smaller"), fit.communities.iterrows(), strict=True
            ):
                yield f"{name}, {size}", _by_class(row) | {"share": row["share"]}


def typical_coders(config: Config) -> Rows:
    """The source numbers coders from 1, in their order in the file."""
    path = preference_sets.folder("snow2008") / "rte.standardized.tsv"
    in_order = pd.read_csv(path, sep="\t")["!amt_worker_ids"].unique()
    fits = {name: fit for name, fit, _ in _results(config, keep=True)}
    knowing = fits["mace"].idata.posterior["competence"].mean(["chain", "draw"]).to_pandas()
    for number in config.notes["coders"]:
        coder = in_order[number - 1]
        measures = _by_class(fits["dawid_skene"].coders.loc[coder])
        yield str(number), measures | {"competence": knowing.loc[coder, "knows"]}


def difficulty(config: Config) -> Rows:
    columns = {}
    for name, fit, data in _results(config, keep=True):
        votes = pd.Series(data.votes()[:, 1], data.items).astype(int)
        columns[f"{name} difficulty"] = fit.difficulty["difficulty"].groupby(votes).mean()
        columns[f"{name} positive"] = (fit.labels["label"] == "1").groupby(votes).sum()
    for votes, row in pd.DataFrame(columns).iterrows():
        yield str(votes), dict(row)


def many_sets(config: Config) -> Rows:
    """The accuracy of each run, and of `aggregate`, on each of `notes.sets`."""
    rows = {}
    for public in config.notes["sets"]:
        data = config.read(config.plan(), public=public)
        results = {name: result for name, result, _ in _results(config, data)}
        results["aggregate"] = alma.aggregate(data)
        rows[public] = {name: alma.score(result, data).accuracy for name, result in results.items()}
        yield public, rows[public]
    yield "mean", dict(pd.DataFrame(rows).mean(axis=1))


def spans(config: Config) -> Rows:
    """Fit the whole set, and score the test part."""
    test = alma.load(config.data["public"], part="test")
    for name, result, _ in _results(config):
        score = alma.score(result, test)
        yield name, {m: 100 * getattr(score, m) for m in ("precision", "recall", "f1")}


def coreference(config: Config) -> Rows:
    data = alma.read(ezcoref.ezcoref(preference_sets.folder("ezcoref"))[0])
    columns = {}
    for name, result, _ in _results(config, data):
        score = alma.score(result, data)
        columns[name] = {"readings: accuracy": 100 * score.accuracy}
        columns[name] |= {f"readings: F1 of {k}": 100 * f1 for k, f1 in score.classes["f1"].items()}
        for (singletons, measure), f1 in score.entities["f1"].items():
            columns[name][f"chains {singletons} singletons: {measure}"] = 100 * f1
    for row, measures in pd.DataFrame(columns).iterrows():
        yield row, dict(measures)


def ruddit_scores(config: Config) -> Rows:
    path = preference_sets.folder("ruddit-bws") / "Ruddit.csv"
    published = pd.read_csv(path, index_col=0)["offensiveness_score"]
    for name, result, _ in _results(config):
        gap = (result.labels["label"][published.index] - published).abs()
        yield name, {"matched": (gap.round(9) <= 0.0005).sum(), "gap": gap.max()}


def unseen_topics(config: Config) -> Rows:
    for name, run in config.plan().items():
        model = alma.models.resolve(run["model"])(**run.get("priors", {}))
        topics = held_out_topics(model, with_length=True)
        yield name, dict(topics.astype(float).mean())


def trained_networks(config: Config) -> Rows:
    """One of the tables of `benchmarks.learning`, which holds its runs."""
    scores = learning.results(config.notes["table"]) * config.notes.get("scale", 1)
    for name, seeds in scores.groupby("trained on", sort=False):
        yield name, {measure: (values.mean(), values.std()) for measure, values in seeds.items()}


def _results(
    config: Config, data: Any = None, keep: bool = False
) -> Iterator[tuple[str, Any, Any]]:
    """Each run's name, its result and the data."""
    plan = config.plan()
    data = config.read(plan) if data is None else data
    for name, run in plan.items():
        verb = alma.aggregate if "rule" in run else alma.fit
        key = json.dumps([data.fingerprint(), run], sort_keys=True)
        with warnings.catch_warnings(action="ignore", category=UnreliableFitWarning):
            result = _kept[key] if key in _kept else verb(data, **arguments_of(run))
        if keep:
            _kept[key] = result
        if "model" in run and result.run.problems:
            warn(f"`{name}`: {' '.join(result.run.problems)}", UnreliableFitWarning)
        yield name, result, data


def _by_class(profile: pd.Series) -> dict[str, float]:
    return {"does not entail": profile["accuracy[0]"], "entails": profile["accuracy[1]"]}
