"""Distributions that sum the discrete truth out."""
