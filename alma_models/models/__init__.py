"""The models. Print one to read its priors, and call it to set them."""

from collections.abc import Callable

from alma_models.data import Data
from alma_models.errors import require_choice
from alma_models.kinds.registry import kind_of
from alma_models.models.classes.carpenter import carpenter
from alma_models.models.classes.class_conditional import class_conditional
from alma_models.models.classes.community import community
from alma_models.models.classes.dawid_skene import dawid_skene
from alma_models.models.classes.glad import glad
from alma_models.models.classes.hierarchical import hierarchical
from alma_models.models.classes.item_difficulty import item_difficulty
from alma_models.models.classes.lure import lure
from alma_models.models.classes.mace import mace
from alma_models.models.classes.nonparametric_community import nonparametric_community
from alma_models.models.classes.one_coin import one_coin
from alma_models.models.classes.ordinal import ordinal
from alma_models.models.classes.pooled import pooled
from alma_models.models.classes.random_effects import random_effects
from alma_models.models.classes.subtypes import subtypes
from alma_models.models.declaration import Model, model
from alma_models.models.learning.autoencoder import autoencoder
from alma_models.models.learning.conal import conal
from alma_models.models.learning.crowd_layer import crowd_layer
from alma_models.models.learning.feature_dawid_skene import feature_dawid_skene
from alma_models.models.learning.soft_label import soft_label
from alma_models.models.mentions.mpa import mpa
from alma_models.models.preferences.clustered_gppl import clustered_gppl
from alma_models.models.preferences.crowd_gppl import crowd_gppl
from alma_models.models.preferences.gppl import gppl
from alma_models.models.preferences.pairs import bradley_terry, thurstone
from alma_models.models.preferences.sets import best_worst
from alma_models.models.ratings.rating import rating
from alma_models.models.sequences.bsc import bsc
from alma_models.models.sequences.crf_ma import crf_ma
from alma_models.models.sequences.hmm_crowd import hmm_crowd

_ZOO = (  # by family, and simplest first
    *(pooled, one_coin, class_conditional, dawid_skene, mace),
    *(carpenter, glad, item_difficulty, random_effects),
    *(hierarchical, community, nonparametric_community, subtypes, lure, ordinal),
    *(autoencoder, conal, crowd_layer, feature_dawid_skene, soft_label),
    *(hmm_crowd, bsc, crf_ma),
    mpa,
    *(best_worst, bradley_terry, clustered_gppl, crowd_gppl, gppl, thurstone),
    rating,
)
REGISTRY: dict[str, Model] = {each.name: each for each in _ZOO}
DEFAULT = "dawid_skene"

__all__ = ["Model", "model"]
__all__ += list(REGISTRY)

ModelLike = str | Model | Callable[..., None]


def default_for(data: Data) -> Model:
    """The model to fit when none is named."""
    return resolve(kind_of(data).default_model(data))


def resolve(chosen: ModelLike) -> Model:
    """The model that a name, a `Model` or a plain NumPyro function stands for."""
    if isinstance(chosen, Model):
        return chosen
    if callable(chosen):
        return model(kind=())(chosen)
    require_choice("model", chosen, REGISTRY)
    return REGISTRY[chosen]
