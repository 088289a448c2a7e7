"""Models of tags and spans."""

from alma_models.models.sequences.bsc import bsc
from alma_models.models.sequences.crf_ma import crf_ma
from alma_models.models.sequences.hmm_crowd import hmm_crowd

__all__ = ["hmm_crowd", "bsc", "crf_ma"]  # noqa: RUF022  (simplest first)
