"""Metrics against gold, and agreement among coders."""

from alma_models.scoring.coefficients import Agreement, agreement
from alma_models.scoring.gold import Score, score

__all__ = ["Agreement", "Score", "agreement", "score"]
