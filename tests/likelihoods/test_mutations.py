"""Likelihoods broken on purpose, in a copy of the package, which the other tests must notice."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MUTATIONS = {
    "classes: a matrix is transposed": (
        "likelihoods/latent_class.py",
        ("by_coder[..., None, :]", "by_coder.swapaxes(-1, -2)[..., None, :]"),
        "likelihoods/test_latent_class.py",
    ),
    "sequences: a chain runs on into the next sequence": (
        "likelihoods/trellis.py",
        ("own + jnp.where(opens,", "own + jnp.where(opens & False,"),
        "likelihoods/test_latent_chain.py",
    ),
    "mentions: sensitivity counts the wrong votes": (
        "models/mentions/mpa.py",
        ("sensitivity[..., ::-1]", "sensitivity"),
        "kinds/mentions/test_mentions.py",
    ),
    "comparisons: the logistic is 5% too steep": (
        "likelihoods/choices.py",
        ("jax.nn.log_sigmoid(x)", "jax.nn.log_sigmoid(1.05 * x)"),
        "kinds/preferences/test_fits.py",
    ),
    "ratings: a label is left in with the others": (
        "likelihoods/ratings.py",
        ("[:, None] * own\n", "[:, None] * own * 0\n"),
        "kinds/ratings/test_ratings.py",
    ),
    "learning: conal's gate opens the other way": (
        "likelihoods/classifier.py",
        ("gate = jnp.asarray(self.gate)[:, None]", "gate = -jnp.asarray(self.gate)[:, None]"),
        "models/test_learning_densities.py",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(("source", "change", "tests"), MUTATIONS.values(), ids=MUTATIONS)
def test_a_broken_likelihood_is_caught(tmp_path, source, change, tests):
    for folder in ("alma_models", "benchmarks", "tests"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    path = tmp_path / "alma_models" / source
    assert path.read_text().count(change[0]) == 1
    path.write_text(path.read_text().replace(*change))
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-xq",
        "--tb=line",
        "-m",
        "not slow",
        f"tests/{tests}",
    ]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == pytest.ExitCode.TESTS_FAILED
    assert "assert" in run.stdout.casefold()  # and not a crash
