"""The models. Print one to read its priors, and call it to set them."""

from collections.abc import Callable

from alma_models.data import Data
from alma_models.errors import require_choice
from alma_models.kinds.registry import kind_of
from alma_models.models import classes, learning, mentions, preferences, ratings, sequences
from alma_models.models.classes import *  # noqa: F403
from alma_models.models.declaration import Model, model
from alma_models.models.learning import *  # noqa: F403
from alma_models.models.mentions import *  # noqa: F403
from alma_models.models.preferences import *  # noqa: F403
from alma_models.models.ratings import *  # noqa: F403
from alma_models.models.sequences import *  # noqa: F403

REGISTRY: dict[str, Model] = {
    name: getattr(family, name)
    for family in (classes, learning, sequences, mentions, preferences, ratings)
    for name in family.__all__
}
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
