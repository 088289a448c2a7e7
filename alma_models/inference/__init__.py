"""Fitting a model: a file for each method, and what they share."""
