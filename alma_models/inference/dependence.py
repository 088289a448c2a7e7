"""What depends on what in a model, read from the operations that JAX records of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax

from alma_models.inference import _jax
from alma_models.likelihoods.summing import FLOORED_LOG, SUM_OUT

# Near any one point these look like a constant or like one of their arguments, so a numerical
# trial of conjugacy cannot see them.
_PIECEWISE = {
    *("max", "min", "reduce_max", "reduce_min", "cummax", "cummin", "argmax", "argmin", "clamp"),
    *("lt", "le", "gt", "ge", "eq", "ne", "sort", "top_k", "abs", "sign", "floor", "ceil", "round"),
    *("stop_gradient", "while"),
}

Names = frozenset[str]


@dataclass(eq=False)
class Flow:
    """What a function does with the sites' values."""

    sources: Any = None  # for each array of its result, the sites that it depends on
    piecewise: set[str] = field(default_factory=set)  # the operations of that kind on them
    sums: bool = False  # whether it calls `sum_out`
    wrapped_sums: bool = False  # whether under vmap, scan or jit, where calls cannot be counted


def follow(function: Callable[..., Any], values: Mapping[str, Any], *others: Any) -> Flow:
    """Trace `function(values, *others)` on shapes alone."""
    closed, result = jax.make_jaxpr(function, return_shape=True)(dict(values), *others)
    inputs = [frozenset([name]) for name in sorted(values)]
    inputs += [frozenset()] * (len(closed.jaxpr.invars) - len(inputs))
    flow = Flow()
    flow.sources = jax.tree.unflatten(jax.tree.structure(result), _walk(closed.jaxpr, inputs, flow))
    return flow


def _walk(jaxpr: Any, inputs: Sequence[Names], flow: Flow, nested: bool = False) -> list[Names]:
    known = dict(zip(jaxpr.invars, inputs, strict=True))

    def of(variable: Any) -> Names:
        return frozenset() if _jax.is_literal(variable) else known.get(variable, frozenset())

    for step in jaxpr.eqns:
        arguments = [of(variable) for variable in step.invars]
        together = frozenset().union(*arguments)
        known.update(dict.fromkeys(step.outvars, together))
        scope = _jax.scope_of(step)
        if SUM_OUT in scope:
            flow.sums = True
            flow.wrapped_sums |= nested or "vmap" in scope
        elif together and FLOORED_LOG not in scope:
            flow.piecewise |= _PIECEWISE & {step.primitive.name}
            for inner in _jax.inner_jaxprs(step):
                plain_call = "jit" in step.primitive.name
                _walk(
                    inner, arguments if plain_call else [together] * len(inner.invars), flow, True
                )
    return [of(variable) for variable in jaxpr.outvars]
