"""Best-worst choices are reported as comparisons are."""

from alma_models.report.kinds.comparisons import CODERS as CODERS
from alma_models.report.kinds.comparisons import doubts as doubts

QUESTION = "set"
AGREE_ON = "pick the same item as the best of the same set"
