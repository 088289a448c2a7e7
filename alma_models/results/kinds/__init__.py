"""The tables of a fit, and its summary, for each kind of data."""
