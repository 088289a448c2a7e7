"""Best-worst choices are scored as comparisons are."""

from alma_models.scoring.kinds.comparisons import score as score
