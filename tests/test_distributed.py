"""Shards and executors, with real processes on loopback."""

import multiprocessing
import os
import socket
import subprocess
import sys
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import alma_models as alma
from tests import sharded_worker

TOLERANCE = {"vb": 1e-9, "map": 1e-3, "gibbs": 0.04, "nuts": 0.04, "svi": 0.06}
SPAWN = multiprocessing.get_context("spawn")


def launch(processes, out, *methods):
    """Each worker's status and stderr."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    environment = {k: v for k, v in os.environ.items() if "proxy" not in k.lower()}
    workers = [
        subprocess.Popen(
            [
                sys.executable,
                "-m",
                "tests.sharded_worker",
                *map(str, (port, processes, rank, out)),
                *methods,
            ],
            cwd=Path(__file__).parents[1],
            env=environment | {"JAX_PLATFORMS": "cpu"},
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in range(processes)
    ]
    try:
        errors = [worker.communicate(timeout=400)[1] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    return [worker.returncode for worker in workers], errors


def assert_equal_to_unsharded(path, method):
    sharded, whole = alma.open_fit(path), alma.fit(sharded_worker.data(), method=method)
    assert sharded.run.device == "cpu x 2"
    assert not sharded.run.problems
    np.testing.assert_allclose(sharded.probabilities, whole.probabilities, atol=TOLERANCE[method])
    np.testing.assert_allclose(
        sharded.confusion, whole.confusion, atol=max(TOLERANCE[method] / 2, 1e-6)
    )
    return sharded


@pytest.mark.parametrize(
    "methods", [["vb", "map"], pytest.param(["gibbs", "nuts", "svi"], marks=pytest.mark.slow)]
)
def test_shards_over_devices(tmp_path, methods):
    statuses, errors = launch(1, tmp_path, *methods)
    assert statuses == [0], errors
    for method in methods:
        assert_equal_to_unsharded(tmp_path / f"{method}0.nc", method)


@pytest.mark.slow
def test_shards_over_processes_and_the_death_of_one(tmp_path):
    statuses, errors = launch(2, tmp_path, "vb", "gibbs", "die")
    for method in ("vb", "gibbs"):
        assert (tmp_path / f"{method}0.nc").exists(), errors
        first = assert_equal_to_unsharded(tmp_path / f"{method}0.nc", method)
        pd.testing.assert_frame_equal(
            alma.open_fit(tmp_path / f"{method}1.nc").coders, first.coders
        )
    assert statuses[1] == 9
    assert statuses[0] != 0
    assert "lost touch" in errors[0]


@pytest.fixture(params=["threads", "processes", "dask"])
def executor(request):
    if request.param == "dask":
        distributed = pytest.importorskip("distributed")
        cluster = distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        )
        with cluster, distributed.Client(cluster) as client:
            yield client.get_executor()
    else:
        with (
            ThreadPoolExecutor(3)
            if request.param == "threads"
            else ProcessPoolExecutor(2, SPAWN) as pool
        ):
            yield pool


def test_an_executor_changes_no_result(crowd, executor):
    runs = {
        "plain": {},
        "mace": {"model": alma.models.mace(strength=5), "method": "vb"},
        ("seed", 1): {"seed": 1},
    }
    fits = alma.fit_many(runs, data=crowd, executor=executor)
    assert list(fits) == list(runs)
    for name, own in runs.items():
        pd.testing.assert_frame_equal(fits[name].coders, alma.fit(crowd, **own).coders)
    assert (
        alma.kfold(fits["mace"], folds=3, executor=executor).elpd
        == alma.kfold(fits["mace"], folds=3).elpd
    )
    with pytest.raises(alma.AlmaError, match="Unknown model"):
        alma.fit_many({"bad": {"model": "nonsense"}}, data=crowd, executor=executor)


def fatal(design, labels=None):
    os._exit(9)


def test_a_dead_pool_worker_is_an_error(crowd):
    with ProcessPoolExecutor(1, SPAWN) as pool, pytest.raises(BrokenExecutor, match="run 'doomed'"):
        alma.fit_many({"doomed": {"model": fatal}}, data=crowd, executor=pool)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forking_pool_is_refused(crowd):
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
    with pool, pytest.raises(alma.AlmaError, match="spawn"):
        alma.fit_many({"one": {}}, data=crowd, executor=pool)
