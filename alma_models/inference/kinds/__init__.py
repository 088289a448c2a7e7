"""How each kind of data is laid out for a model."""
