"""Models of anaphora."""

__all__: list[str] = []
