"""Judging fits: diagnostics, predictive scores and comparison."""
