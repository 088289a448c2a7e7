"""One accuracy for each coder and class."""

import numpyro
import numpyro.distributions as dist
from jax import Array

from alma_models.likelihoods.design import Design
from alma_models.likelihoods.latent_class import LatentClass
from alma_models.models.classes.one_coin import Priors, coin_priors
from alma_models.models.declaration import model
from alma_models.models.parts import even_errors, sample_prevalence


@model(
    priors=coin_priors,
    event_dims={"prevalence": ["true_class"], "accuracy": ["outcome"]},
    coords={"outcome": ["right", "wrong"]},
    conjugate=True,
    exchangeable=True,
)
def class_conditional(design: Design, labels: Array | None = None, *, priors: Priors) -> None:
    """Each coder has an accuracy for each class, and errs evenly.

    A coder tosses the coin that they keep for the item's class. If it says wrong, all other labels
    are equally likely. With two classes this is Dawid-Skene. Choose it when classes differ in how
    hard they are, and are too many for a whole matrix per coder.

    References
    ----------
    Simpson & Gurevych (2019). A Bayesian approach for sequence tagging with crowds. EMNLP: the
    confusion vector.
    """
    prevalence = sample_prevalence(design, priors.prevalence)
    with design.plates("coder", "true_class"):
        accuracy = numpyro.sample("accuracy", dist.Dirichlet(priors.accuracy[:, None]))
    confusion = even_errors(accuracy, design.classes)
    numpyro.sample("label", LatentClass.from_confusion(design, prevalence, confusion), obs=labels)
