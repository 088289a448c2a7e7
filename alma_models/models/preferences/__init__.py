"""Models of comparisons and best-worst choices."""

__all__: list[str] = []
