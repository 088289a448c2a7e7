"""Annotations in memory: validated, integer-coded and immutable."""

from alma_models.data.annotations import NO_ANSWER, Annotations, Codes
from alma_models.data.base import Data
from alma_models.data.consensus import Consensus

__all__ = ["NO_ANSWER", "Annotations", "Codes", "Consensus", "Data"]
