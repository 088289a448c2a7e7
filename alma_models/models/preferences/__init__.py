"""Models of comparisons and best-worst choices."""

from alma_models.models.preferences.pairs import bradley_terry, thurstone
from alma_models.models.preferences.sets import best_worst

__all__ = ["best_worst", "bradley_terry", "thurstone"]
