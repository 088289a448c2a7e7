"""Comparisons and best-worst choices."""
