"""Models of tags and spans."""

__all__: list[str] = []
