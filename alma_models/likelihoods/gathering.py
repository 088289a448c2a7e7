"""Looking up each label's row of a table, and adding the rows up by item.

This sparse product is most of what a gradient costs.
"""

import jax
from jaxtyping import Array, Float, Int

from alma_models.likelihoods.design import Design
from alma_models.likelihoods.fusion import computed_once


def take(table: jax.Array, rows: jax.Array) -> jax.Array:
    """`table[rows]`, without the checks of bounds that would double its cost."""
    return table.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)


def sum_by_item(
    design: Design, table: Float[Array, "row value"], rows: Int[Array, " labels"]
) -> Float[Array, "item value"]:
    """The sum of `table[rows]` over each item's labels."""
    columns = _add_lanes(
        table, rows.reshape(design.lanes, -1), design.mask.reshape(design.lanes, -1)
    )
    item = design.item[: len(columns)]
    return jax.ops.segment_sum(columns, item, design.items, mode="promise_in_bounds")


@jax.custom_jvp
def _add_lanes(table: jax.Array, rows: jax.Array, mask: jax.Array) -> jax.Array:
    """Written lane by lane, XLA makes this one loop that stores nothing in between."""
    stored = computed_once(lambda: table, rows)
    first, *others = (m[:, None] * take(stored, r) for r, m in zip(rows, mask, strict=True))
    return sum(others, first)


# The same sum in one piece, which reverse mode turns into one scatter instead of one per lane.
_add_lanes.defjvps(
    lambda change, _, table, rows, mask: (mask[..., None] * take(change, rows)).sum(axis=0),
    None,
    None,
)
