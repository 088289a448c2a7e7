"""Best-worst choices are laid out as comparisons are."""

from alma_models.inference.kinds.comparisons import lay_out as lay_out
from alma_models.inference.kinds.comparisons import whole as whole
