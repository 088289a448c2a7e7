"""The rules for each kind of data."""
