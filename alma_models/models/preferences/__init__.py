"""Models of comparisons and best-worst choices."""

from alma_models.models.preferences.clustered_gppl import clustered_gppl
from alma_models.models.preferences.crowd_gppl import crowd_gppl
from alma_models.models.preferences.gppl import gppl
from alma_models.models.preferences.pairs import bradley_terry, thurstone
from alma_models.models.preferences.sets import best_worst

__all__ = ["best_worst", "bradley_terry", "clustered_gppl", "crowd_gppl", "gppl", "thurstone"]
