"""Tags and spans."""
