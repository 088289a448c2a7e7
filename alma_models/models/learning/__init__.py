"""Models that learn a classifier together with the coders."""

__all__: list[str] = []
