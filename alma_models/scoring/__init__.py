"""Metrics against gold."""

from alma_models.scoring.gold import Score, score

__all__ = ["Score", "score"]
