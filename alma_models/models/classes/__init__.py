"""Models of class labels."""
