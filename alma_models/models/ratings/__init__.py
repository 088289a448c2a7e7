"""Models of numeric ratings."""
