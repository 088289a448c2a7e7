"""The models as plain NumPyro writes them: rectangular data, and classes enumerated by funsor.

They share no code with the package, so they serve as its oracle and as a benchmark's peer.
"""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

ENUMERATE = {"enumerate": "parallel"}  # copied for each site, since NumPyro writes into it


def padded(data):
    """Positions x items tables of coders, of labels, and of whether there is one."""
    sizes = data.labels_per_item()
    present = np.arange(sizes.max()) < sizes[:, None]
    coder, label = np.zeros((2, *present.shape), int)
    coder[present], label[present] = data.codes.coder, data.codes.label
    return jnp.array(coder.T), jnp.array(label.T), jnp.array(present.T)


def pooled(coder, label, present, coders, classes):
    prevalence = numpyro.sample("prevalence", dist.Dirichlet(jnp.ones(classes)))
    confusion = numpyro.sample("confusion", dist.Dirichlet(1 + 3 * jnp.eye(classes)).to_event(1))
    with numpyro.plate("item", label.shape[1], dim=-1):
        truth = numpyro.sample("truth", dist.Categorical(prevalence), infer={**ENUMERATE})
        with numpyro.plate("position", len(label), dim=-2):
            numpyro.sample("label", dist.Categorical(confusion[truth]).mask(present), obs=label)


def dawid_skene(coder, label, present, coders, classes, item_dim=-1):
    prevalence = numpyro.sample("prevalence", dist.Dirichlet(jnp.ones(classes)))
    rows = dist.Dirichlet(1 + 3 * jnp.eye(classes)).expand([coders, classes])
    confusion = numpyro.sample("confusion", rows.to_event(2))
    with numpyro.plate("item", label.shape[item_dim], dim=item_dim):
        truth = numpyro.sample("truth", dist.Categorical(prevalence), infer={**ENUMERATE})
        with numpyro.plate("position", label.shape[-3 - item_dim], dim=-3 - item_dim):
            emitted = dist.Categorical(confusion[coder, truth])
            numpyro.sample("label", emitted.mask(present), obs=label)


def mace(coder, label, present, coders, classes):
    prevalence = numpyro.sample("prevalence", dist.Dirichlet(jnp.ones(classes)))
    competence = numpyro.sample("competence", dist.Dirichlet(jnp.ones((coders, 2))).to_event(1))
    guess = numpyro.sample("guess", dist.Dirichlet(jnp.ones((coders, classes))).to_event(1))
    with numpyro.plate("item", label.shape[1], dim=-1):
        truth = numpyro.sample("truth", dist.Categorical(prevalence), infer={**ENUMERATE})
        with numpyro.plate("position", len(label), dim=-2):
            guesses = numpyro.sample(
                "guesses", dist.Categorical(competence[coder]), infer={**ENUMERATE}
            )
            emitted = jnp.where(guesses[..., None] == 1, guess[coder], jnp.eye(classes)[truth])
            numpyro.sample("label", dist.Categorical(emitted).mask(present), obs=label)
