"""Models of comparisons and best-worst choices."""
