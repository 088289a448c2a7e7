"""The score against gold, for each kind of data."""
