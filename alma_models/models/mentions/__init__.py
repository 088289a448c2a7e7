"""Models of anaphora."""
