"""The probabilities of spans, and the matrices of coders, from a distribution of tags."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.sparse import csr_array

from alma_models.data.sequences import Sequences
from alma_models.data.span_tables import Weighted, chain_spans, coder_spans
from alma_models.data.tags import Spans
from alma_models.inference.binding import PlacedModel
from alma_models.inference.compiling import compiled
from alma_models.inference.devices import place
from alma_models.inference.evaluation import CALL_WORK, at_each_draw
from alma_models.inference.layout import Block
from alma_models.inference.posterior import Arrays, Posterior
from alma_models.inference.problem import Problem, Values
from alma_models.likelihoods.latent_chain import LatentChain
from alma_models.likelihoods.tagging import TagPosterior
from alma_models.results.profiles import draws_for_profiles

_MOST_DRAWS, _LEAST_DRAWS = 400, 20
_SETTLED = 100  # tokens into a sequence, by when a chain has forgotten its start


def tag_posteriors(placed: PlacedModel, draws: Arrays) -> Iterator[TagPosterior]:
    """At each of the (draw, ...) draws, in the data's own order."""
    bound = placed.bound
    with placed.running():
        one = jax.tree.map(lambda array: array[None, None], bound.whole)
        blocks, priors = place((one, bound.priors), placed.devices[:1])
    problem = Problem(blocks, priors, {}, bound.program)
    for index in range(len(next(iter(draws.values())))):
        with placed.running():
            found = _tag_posterior(problem, {name: v[index] for name, v in draws.items()})
        yield jax.device_get(found)


def span_parts(placed: PlacedModel, posterior: Posterior) -> Iterator[Weighted]:
    """Weighted spans that add up to each span's probability."""
    most = int(np.clip(5 * CALL_WORK // placed.work, _LEAST_DRAWS, _MOST_DRAWS))
    if posterior.dirichlet_draws:  # the same point that gave the tags' probabilities
        draws = {name: values[None] for name, values in posterior.typical().items()}
    else:
        draws = posterior.flat(most)
    size = len(next(iter(draws.values())))
    for found in tag_posteriors(placed, draws):
        yield from ((spans, p / size) for spans, p in weighted_spans(placed.bound.data, found))


def weighted_spans(data: Sequences, found: TagPosterior) -> Iterator[Weighted]:
    marginal, continues, copied = map(np.asarray, found)
    yield chain_spans(marginal, continues)
    if copied.any():
        spans, first = coder_spans(data)
        likely = copied[first] > 1e-4
        yield Spans(*(column[likely] for column in spans)), copied[first][likely]


def implied_matrices(
    placed: PlacedModel, posterior: Posterior, probabilities: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Draws of the tags' shares and of each coder's matrix, as `results.implied` gives them.

    A matrix for each previous label is averaged over the ones that its coder met. A model that has
    no matrices gets one point: each coder's tags counted against the tags' probabilities.
    """
    data = placed.bound.data
    codes, classes = data.codes, len(data.classes)

    def expected(context: np.ndarray) -> np.ndarray:
        """Coders x contexts x classes."""
        rows = codes.coder * classes + context
        shape = len(data.coders) * classes, len(data.items)
        table = csr_array((np.ones(len(rows)), (rows, codes.item)), shape) @ probabilities
        return table.reshape(-1, classes, classes)

    found = at_each_draw(placed, _tables, draws_for_profiles(placed, posterior))
    if not found:
        counts = expected(codes.label).swapaxes(1, 2) + 1e-6
        shares = probabilities.mean(axis=0)
        return shares[None, None], (counts / counts.sum(axis=-1, keepdims=True))[None]
    moves, confusion = found
    if confusion.shape[2] > 1:
        met = expected(data.previous_labels(codes.label)) + 1e-6
        met = (met / met.sum(axis=1, keepdims=True)).astype(confusion.dtype)
        confusion = np.einsum("djpcl,jpc->djcl", confusion, met)[:, :, None]
    return _shares(moves, np.diff(data.item_edges))[:, None], confusion[:, :, 0]


def _shares(moves: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The expected share of each tag in sequences of these lengths."""
    reaching = np.bincount(lengths)[::-1].cumsum()[::-1][1:]
    weights = np.append(reaching[:_SETTLED], reaching[_SETTLED:].sum()) / lengths.sum()
    state, total = moves[:, 0], 0 * moves[:, 0]
    for weight in weights:
        state, total = np.einsum("dk,dkl->dl", state, moves), total + weight * state
    return total


def _tables(problem: Problem, block: Block, values: Values) -> Any:
    chain = problem.likelihood(values, block)
    logs = [chain.log_moves, chain.log_confusion] if isinstance(chain, LatentChain) else []
    return [jnp.exp(table.astype("float32")) for table in logs]


@compiled()
def _tag_posterior(problem: Problem, values: Values) -> TagPosterior:
    floats, block = jax.tree.map(lambda array: array.astype(float), values), problem.first_block
    return problem.likelihood(floats, block).tag_posterior(block.labels)
