"""Prediction for each kind of data."""
