"""Plots of fits and their checks.

Each function draws on `ax`, or on a new figure of a suitable size, and returns the axes.
"""

from alma_models.plots.checks import calibration, comparison, predictive_check
from alma_models.plots.classes import confusion, prevalence
from alma_models.plots.items import difficulty
from alma_models.plots.leaderboard import leaderboard
from alma_models.plots.profiles import coders, communities, sensitivity_specificity
from alma_models.plots.replay import replay
from alma_models.plots.spans import spans

__all__ = [
    "calibration",
    "coders",
    "communities",
    "comparison",
    "confusion",
    "difficulty",
    "leaderboard",
    "predictive_check",
    "prevalence",
    "replay",
    "sensitivity_specificity",
    "spans",
]
