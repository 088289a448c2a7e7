"""The models. Print one to read its priors, and call it to set them."""

from collections.abc import Callable

from alma_models.data import Annotations
from alma_models.errors import require_choice
from alma_models.models.classes.dawid_skene import dawid_skene
from alma_models.models.classes.mace import mace
from alma_models.models.classes.pooled import pooled
from alma_models.models.declaration import Model, model

__all__ = ["Model", "dawid_skene", "mace", "model", "pooled"]

REGISTRY = {entry.name: entry for entry in (pooled, dawid_skene, mace)}
DEFAULT = dawid_skene.name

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
