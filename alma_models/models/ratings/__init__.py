"""Models of numeric ratings."""

__all__: list[str] = []
