"""Best-worst choices have the results that comparisons have."""

from alma_models.results.kinds.comparisons import facts as facts
from alma_models.results.kinds.comparisons import shown as shown
from alma_models.results.kinds.comparisons import tables as tables
