"""From a table to each kind of data."""
