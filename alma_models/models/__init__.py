"""The models. Print one to read its priors, and call it to set them."""

from collections.abc import Callable

from alma_models.data import Annotations
from alma_models.errors import require_choice
from alma_models.models.classes.carpenter import carpenter as carpenter
from alma_models.models.classes.class_conditional import class_conditional as class_conditional
from alma_models.models.classes.community import community as community
from alma_models.models.classes.dawid_skene import dawid_skene as dawid_skene
from alma_models.models.classes.glad import glad as glad
from alma_models.models.classes.hierarchical import hierarchical as hierarchical
from alma_models.models.classes.item_difficulty import item_difficulty as item_difficulty
from alma_models.models.classes.mace import mace as mace
from alma_models.models.classes.nonparametric_community import (
    nonparametric_community as nonparametric_community,
)
from alma_models.models.classes.one_coin import one_coin as one_coin
from alma_models.models.classes.ordinal import ordinal as ordinal
from alma_models.models.classes.pooled import pooled as pooled
from alma_models.models.classes.random_effects import random_effects as random_effects
from alma_models.models.classes.subtypes import subtypes as subtypes
from alma_models.models.declaration import Model, model

REGISTRY = {
    entry.name: entry
    for entry in (
        pooled,
        one_coin,
        class_conditional,
        dawid_skene,
        mace,
        carpenter,
        glad,
        item_difficulty,
        random_effects,
        hierarchical,
        community,
        nonparametric_community,
        subtypes,
        ordinal,
    )
}
DEFAULT = dawid_skene.name

__all__ = ["Model", "model"]
__all__ += list(REGISTRY)

ModelLike = str | Model | Callable[..., None]


def default_for(data: Annotations) -> Model:
    """The model to fit when none is named."""
    return pooled if data.anonymous else dawid_skene


def resolve(chosen: ModelLike) -> Model:
    """The model that a name, a `Model` or a plain NumPyro function stands for."""
    if isinstance(chosen, Model):
        return chosen
    if callable(chosen):
        return model()(chosen)
    require_choice("model", chosen, REGISTRY)
    return REGISTRY[chosen]
