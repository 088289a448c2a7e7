"""Metrics against gold, and agreement among coders."""

from alma_models.scoring.coefficients import Agreement, agreement
from alma_models.scoring.gold import score
from alma_models.scoring.kinds.classes import Score

__all__ = ["Agreement", "Score", "agreement", "score"]
