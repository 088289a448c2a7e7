"""Each of these fails when JAX changes something that it never promised to keep."""

import jax
import jax.numpy as jnp
import numpy as np

from alma_models.inference import _jax


def test_the_fast_generator_exists():
    assert 0 < jax.random.uniform(jax.random.key(0, impl=_jax.GENERATOR)) < 1


def test_a_program_survives_as_bytes_and_the_compiler_takes_our_options():
    lowered, device = jax.jit(lambda unused, x: x + 1).lower(0.0, 1.0), jax.devices()[0]
    saved = _jax.serialise(lowered.compile(_jax.XLA_OPTIONS))
    assert _jax.deserialise(saved, lowered, device)(0.0, 2.0) == 3
    assert _jax.arguments_used(lowered) == [1]


def test_a_target_is_stable_and_names_the_compiler(monkeypatch):
    device = jax.devices()[0]
    target = _jax.target_of(device)
    assert target == _jax.target_of(device)
    assert jax.__version__ in target
    monkeypatch.setenv("XLA_FLAGS", "--xla_cpu_enable_fast_math=true")
    assert target != _jax.target_of(device)


def test_a_jaxpr_shows_scopes_literals_and_bodies():
    def function(x):
        with jax.named_scope("marked"):
            y = x * 2.0
        return jax.lax.cond(y.sum() > 0, jnp.sin, jnp.cos, y)

    first, *_, branch = jax.make_jaxpr(function)(np.ones(2)).eqns
    assert "marked" in _jax.scope_of(first)
    assert [_jax.is_literal(variable) for variable in first.invars] == [False, True]
    bodies = _jax.inner_jaxprs(branch)
    assert {body.eqns[0].primitive.name for body in bodies} == {"sin", "cos"}
