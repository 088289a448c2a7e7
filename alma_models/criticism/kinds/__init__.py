"""The predictive checks of each kind of data."""
