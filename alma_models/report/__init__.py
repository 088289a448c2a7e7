"""A fit as one page that works offline."""
