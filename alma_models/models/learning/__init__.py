"""Models that learn a classifier together with the coders."""

from alma_models.models.learning.autoencoder import autoencoder
from alma_models.models.learning.conal import conal
from alma_models.models.learning.crowd_layer import crowd_layer
from alma_models.models.learning.feature_dawid_skene import feature_dawid_skene
from alma_models.models.learning.soft_label import soft_label

__all__ = ["autoencoder", "conal", "crowd_layer", "feature_dawid_skene", "soft_label"]
