"""Models that learn a classifier together with the coders."""
