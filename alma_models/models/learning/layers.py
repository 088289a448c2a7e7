"""Coders' matrices of logits, with a prior that is centred on a multiple of the identity."""

from typing import NamedTuple

import numpy as np
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float

from alma_models.data.annotations import Annotations
from alma_models.likelihoods.design import Design
from alma_models.models.priors import ByCoder, by_coder, positive, usual_row


class Layer(NamedTuple):
    """By coder, the logit that the right label is expected to lead by; and a logit's deviation."""

    gain: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, data: Annotations, accuracy: ByCoder, spread: float) -> "Layer":
        """At the prior's mode, where training starts, a coder has the expected accuracy."""
        classes = len(data.classes)
        right = by_coder(data, "accuracy", accuracy, usual_row(classes)[0], 0, 1)
        return cls(np.log(right / (1 - right) * (classes - 1)), positive("spread", spread))

    def matrices(self, name: str, design: Design) -> Float[Array, "coder class label"]:
        centre = self.gain[:, None, None] * np.eye(design.classes)
        with design.plates("coder", "true_class"):
            return numpyro.sample(name, dist.Normal(centre, self.spread).to_event(1))
