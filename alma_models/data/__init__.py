"""Annotations in memory: validated, integer-coded and immutable."""
