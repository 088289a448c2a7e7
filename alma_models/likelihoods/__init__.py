"""Distributions that sum the discrete truth out."""

from alma_models.likelihoods.design import Design
from alma_models.likelihoods.latent_class import LatentClass
from alma_models.likelihoods.summing import floored_log, sum_out

__all__ = ["Design", "LatentClass", "floored_log", "sum_out"]
