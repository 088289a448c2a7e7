"""Bayesian models of annotation.

The names below, and those in the `__all__` of `models`, `plots` and `crowdkit`, are the public
interface. They load on first use, so that importing the package is quick and starts no JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

from alma_models.version import __version__

if TYPE_CHECKING:
    from alma_models import crowdkit as crowdkit
    from alma_models import models as models
    from alma_models import plots as plots
    from alma_models.batches import fit_many as fit_many
    from alma_models.criticism.comparison import compare as compare
    from alma_models.criticism.diagnosis import Diagnosis as Diagnosis
    from alma_models.criticism.diagnosis import diagnose as diagnose
    from alma_models.criticism.elpd import Elpd as Elpd
    from alma_models.criticism.folds import kfold as kfold
    from alma_models.criticism.importance import loo as loo
    from alma_models.criticism.importance import waic as waic
    from alma_models.criticism.predictive import PredictiveCheck as PredictiveCheck
    from alma_models.criticism.predictive import predictive_check as predictive_check
    from alma_models.data import Annotations as Annotations
    from alma_models.data import Consensus as Consensus
    from alma_models.data.best_worst import BestWorst as BestWorst
    from alma_models.data.comparisons import Comparisons as Comparisons
    from alma_models.data.label_sets import LabelSets as LabelSets
    from alma_models.data.mentions import Mentions as Mentions
    from alma_models.data.ratings import Ratings as Ratings
    from alma_models.data.sequences import Sequences as Sequences
    from alma_models.decisions.aggregation import aggregate as aggregate
    from alma_models.decisions.best import BestLabels as BestLabels
    from alma_models.decisions.next import NextLabels as NextLabels
    from alma_models.decisions.next import next_labels as next_labels
    from alma_models.decisions.replay import replay as replay
    from alma_models.errors import AlmaError as AlmaError
    from alma_models.errors import AlmaWarning as AlmaWarning
    from alma_models.errors import UnreliableFitWarning as UnreliableFitWarning
    from alma_models.exporting import write_conll as write_conll
    from alma_models.fitting import fit as fit
    from alma_models.likelihoods import Design as Design
    from alma_models.likelihoods import LatentClass as LatentClass
    from alma_models.likelihoods import sum_out as sum_out
    from alma_models.likelihoods.latent_chain import LatentChain as LatentChain
    from alma_models.likelihoods.ratings import NoisyRatings as NoisyRatings
    from alma_models.prediction import predict as predict
    from alma_models.readers.public import datasets as datasets
    from alma_models.readers.public import load as load
    from alma_models.readers.reading import read as read
    from alma_models.report import write_report as write_report
    from alma_models.results.record import Fit as Fit
    from alma_models.results.storage import open_fit as open_fit
    from alma_models.scoring import Agreement as Agreement
    from alma_models.scoring import Score as Score
    from alma_models.scoring import agreement as agreement
    from alma_models.scoring import score as score
    from alma_models.scoring.beating import beats as beats
    from alma_models.simulation import simulate as simulate

_PUBLIC = {
    "batches": ["fit_many"],
    "criticism.comparison": ["compare"],
    "criticism.diagnosis": ["Diagnosis", "diagnose"],
    "criticism.elpd": ["Elpd"],
    "criticism.folds": ["kfold"],
    "criticism.importance": ["loo", "waic"],
    "criticism.predictive": ["PredictiveCheck", "predictive_check"],
    "data": ["Annotations", "Consensus"],
    "data.best_worst": ["BestWorst"],
    "data.comparisons": ["Comparisons"],
    "data.label_sets": ["LabelSets"],
    "data.mentions": ["Mentions"],
    "data.ratings": ["Ratings"],
    "data.sequences": ["Sequences"],
    "decisions.aggregation": ["aggregate"],
    "decisions.best": ["BestLabels"],
    "decisions.next": ["NextLabels", "next_labels"],
    "decisions.replay": ["replay"],
    "errors": ["AlmaError", "AlmaWarning", "UnreliableFitWarning"],
    "exporting": ["write_conll"],
    "fitting": ["fit"],
    "likelihoods": ["Design", "LatentClass", "sum_out"],
    "likelihoods.latent_chain": ["LatentChain"],
    "likelihoods.ratings": ["NoisyRatings"],
    "prediction": ["predict"],
    "readers.public": ["datasets", "load"],
    "readers.reading": ["read"],
    "report": ["write_report"],
    "results.record": ["Fit"],
    "results.storage": ["open_fit"],
    "scoring": ["Agreement", "Score", "agreement", "score"],
    "scoring.beating": ["beats"],
    "simulation": ["simulate"],
}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names}
_MODULES = ["crowdkit", "models", "plots"]

__all__ = ["__version__"]
__all__ += sorted([*_HOMES, *_MODULES])


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
