"""Models of class labels."""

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

__all__ = [  # noqa: RUF022  (simplest first)
    "pooled",
    "one_coin",
    "class_conditional",
    "dawid_skene",
    "mace",
    "carpenter",
    "glad",
    "item_difficulty",
    "random_effects",
    "hierarchical",
    "community",
    "nonparametric_community",
    "subtypes",
    "lure",
    "ordinal",
]
