"""The best class labels: three models, tempered for the coders' dependence, and averaged."""

from alma_models.decisions.best.procedure import best_labels
from alma_models.decisions.best.result import BestLabels

__all__ = ["BestLabels", "best_labels"]
