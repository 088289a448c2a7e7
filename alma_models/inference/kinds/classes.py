"""Class labels, as `Design`s."""

from alma_models.data import Annotations
from alma_models.inference.layout import Block
from alma_models.inference.layout import lay_out as lay_out
from alma_models.likelihoods import Design


def whole(data: Annotations) -> Block:
    return Block(Design.of(data), data.codes.label)
