"""Simulated data of each kind."""
