"""The best class labels: three models, tempered for the coders' dependence, and averaged."""

from alma_models.ensemble.procedure import best_labels
from alma_models.ensemble.result import BestLabels

__all__ = ["BestLabels", "best_labels"]
