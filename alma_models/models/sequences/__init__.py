"""Models of tags and spans."""
