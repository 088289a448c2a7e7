"""Models of anaphora."""

from alma_models.models.mentions.mpa import mpa

__all__ = ["mpa"]
