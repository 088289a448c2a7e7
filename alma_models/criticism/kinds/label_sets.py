"""Sets are checked as the yes-or-no labels that their models see."""

from alma_models.criticism.kinds.classes import ADVICE, STATISTICS

__all__ = ["ADVICE", "STATISTICS"]
