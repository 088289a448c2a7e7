"""A fit of best-worst choices predicts pairs, as sets of two."""

from alma_models.prediction.kinds.comparisons import predict as predict
