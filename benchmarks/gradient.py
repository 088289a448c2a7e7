"""One gradient, against NumPyro's enumeration and against a bare sparse product."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import scipy.sparse
from numpyro.infer.util import initialize_model

import alma_models as alma
from alma_models.inference.binding import BoundModel
from alma_models.inference.compiling import compiled
from alma_models.inference.unconstrained import Unconstrained
from benchmarks.measuring import Row, timed
from benchmarks.scale import crowd
from tests import enumerated

ROUNDS = 15

Timer = Callable[[], float]


def gradients() -> Iterator[Row]:
    rte = alma.load("rte")
    peers = _enumerated(rte, 200, by_rows=True), _enumerated(rte, 200, by_rows=False)
    ours, *plain, bare = _in_turn(_ours(rte, 1000), *peers, _bare(rte, 1000, "f4"))
    mine = f"{ours * 1e6:.0f} µs"
    for seconds, layout in zip(plain, ("a row", "a column"), strict=True):
        peer = f"enumerated NumPyro, {layout} per item: {seconds * 1e6:.0f} µs"
        yield Row("Gradient on rte", mine, peer, f"{seconds / ours:.1f} times")
    yield Row(
        "Gradient on rte",
        mine,
        f"SciPy's CSR product and its transpose: {bare * 1e6:.0f} µs",
        f"{ours / bare:.1f} times as long",
    )
    million = alma.read(crowd(100_000, 1000)[0])
    ours, bare = _in_turn(_ours(million, 10), _bare(million, 10, "f8"))
    yield Row(
        "Gradient on a million labels",
        f"{ours * 1e3:.1f} ms",
        f"SciPy's CSR product and its transpose: {bare * 1e3:.1f} ms",
        f"{ours / bare:.1f} times as long",
    )


def _in_turn(*timers: Timer) -> np.ndarray:
    """Each one's median. They alternate, so that the machine's moods touch all alike."""
    return np.median([[timer() for timer in timers] for _ in range(ROUNDS)], axis=0)


def _descent(potential: Callable[..., Any], steps: int) -> Callable[..., Any]:
    """Gradients in a compiled loop, as a sampler takes them, with the data as an argument."""

    @compiled()
    def descend(data: Any, position: Any) -> Any:
        def step(position: Any, _: None) -> Any:
            value, slope = jax.value_and_grad(potential, 1)(data, position)
            return jax.tree.map(lambda x, g: x - 1e-7 * g, position, slope), value

        return jax.lax.scan(step, position, length=steps)

    return lambda *args: timed(lambda: jax.block_until_ready(descend(*args)))[0] / steps


def _ours(data: alma.Annotations, steps: int) -> Timer:
    placed = BoundModel.of(alma.models.dawid_skene, data).place()
    space = Unconstrained(placed.bound.structure.latent)
    descend, start = (
        _descent(space.potential, steps),
        np.random.default_rng(0).normal(size=space.size),
    )

    def timer() -> float:
        with placed.running():
            return descend(placed.problem, start)

    return timer


def _enumerated(data: alma.Annotations, steps: int, by_rows: bool) -> Timer:
    """NumPyro's own example has a row per item. Transposed, it runs faster."""
    tables = tuple(table.T if by_rows else table for table in enumerated.padded(data))
    sizes = len(data.coders), len(data.classes), -2 if by_rows else -1
    info = initialize_model(
        jax.random.key(0), enumerated.dawid_skene, model_args=(*tables, *sizes), dynamic_args=True
    )
    descend = _descent(lambda tables, z: info.potential_fn(*tables, *sizes)(z), steps)
    return lambda: descend(tables, info.param_info.z)


def _bare(data: alma.Annotations, steps: int, dtype: str) -> Timer:
    codes, classes = data.codes, len(data.classes)
    cells = codes.item, codes.coder * classes + codes.label
    matrix = scipy.sparse.csr_array((np.ones(len(codes.item), dtype), cells))
    table, transposed = np.ones((matrix.shape[1], classes), dtype), matrix.T

    def products() -> None:
        for _ in range(steps):
            transposed @ (matrix @ table)

    return lambda: timed(products)[0] / steps
