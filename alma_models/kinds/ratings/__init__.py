"""Numeric ratings."""
