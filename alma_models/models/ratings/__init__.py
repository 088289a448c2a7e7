"""Models of numeric ratings."""

from alma_models.models.ratings.rating import rating

__all__ = ["rating"]
