"""Class labels."""
