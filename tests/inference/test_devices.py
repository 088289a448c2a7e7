"""Where work runs, and how much memory it may use there."""

import os
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

import alma_models as alma
from alma_models.inference import devices, memory
from tests.helpers import RAGGED, read

# The second CPU device stands for a GPU, which JAX would make its default.
ON_TWO_DEVICES = """
import sys
import jax
from jax._src import compiler
import alma_models as alma
from alma_models.inference import devices
from tests.examples import example

cpu, gpu = jax.devices()
jax.config.update("jax_default_device", gpu)
used, compile = set(), compiler.compile_or_get_cached
compiler.compile_or_get_cached = lambda *a, **k: used.update(a[2].flat) or compile(*a, **k)
device, wanted = "cpu", cpu
if sys.argv[1] == "no CPU":
    devices.first_device, device, wanted = {"gpu": gpu}.get, "gpu", gpu
    jax.local_devices = lambda **_: [gpu]
for run in sys.argv[2:]:
    kind, model, method = run.split(",")
    data = example(kind, alma.models.REGISTRY[model].features)
    short = {"draws": 60, "chains": 2} if method in ("gibbs", "nuts") else {}
    fit = alma.fit(data, model, method=method, device=device, **short)
    alma.predict(fit, data, device=device)
    alma.simulate(fit)
    if short:
        alma.loo(fit), alma.diagnose(fit).verdict, fit.idata
    if kind not in ("sequences", "mentions", "best_worst", "label_sets"):
        alma.next_labels(fit, 3)
    used.update(d for array in jax.live_arrays() for d in array.devices())
    assert used == {wanted}, (run, used)
"""
EVERY_KIND = (
    *("classes,glad,svi", "classes,mace,map", "classes,hierarchical,nuts", "ratings,rating,svi"),
    *("classes,crowd_layer,adam", "sequences,bsc,vb", "mentions,mpa,vb", "label_sets,one_coin,vb"),
    *("comparisons,gppl,svi", "best_worst,best_worst,map", "classes,consensus,gibbs"),
)


@pytest.mark.parametrize(
    "arguments",
    [
        ("both", "classes,dawid_skene,gibbs"),
        pytest.param(("both", *EVERY_KIND), marks=pytest.mark.slow),
        pytest.param(("no CPU", "classes,dawid_skene,gibbs", *EVERY_KIND), marks=pytest.mark.slow),
    ],
    ids=["cpu", "cpu-every-kind", "gpu-without-cpu"],
)
def test_all_work_stays_on_the_device_that_was_asked_for(arguments):
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    done = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", ON_TWO_DEVICES, *arguments],
        env=environment | {"ALMA_CACHE_MB": "0"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]


def test_a_fit_from_a_gpu_is_cross_validated_and_compared_without_one(tmp_path):
    fit = alma.fit(read(RAGGED), "dawid_skene", method="vb")
    replace(fit, run=replace(fit.run, device="gpu x 4")).save(tmp_path / "fit.nc")
    table = alma.compare({"here": fit, "there": alma.open_fit(tmp_path / "fit.nc")}, folds=2)
    assert table.loc["there", "elpd"] == pytest.approx(table.loc["here", "elpd"], rel=1e-4)


@pytest.mark.parametrize(("device", "remedy"), [("gpu", "580.*cuda12"), ("cpu", "device='gpu'")])
def test_a_missing_backend_is_explained(monkeypatch, device, remedy):
    monkeypatch.setattr(devices, "first_device", lambda platform: None)
    with pytest.raises(alma.AlmaError, match=remedy):
        devices.find_devices(device)


@pytest.mark.parametrize(
    ("own", "folder", "files", "cache"),
    [
        ("0::", "", ("memory.max", "memory.current"), "inactive_file"),
        (
            "4:memory:",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes"),
            "total_inactive_file",
        ),
    ],
)
def test_the_limit_of_a_batch_job_counts(tmp_path, monkeypatch, own, folder, files, cache):
    (tmp_path / "own").write_text(f"3:cpu,cpuacct:/other\n{own}/slurm/job_7/step_0\n")
    for group, limit in (("slurm/job_7/step_0", "max"), ("slurm/job_7", "5000000")):
        (place := tmp_path / folder / group).mkdir(parents=True, exist_ok=True)
        for name, text in zip(files, (limit, "4000000"), strict=True):
            (place / name).write_text(f"{text}\n")
        (place / "memory.stat").write_text(f"anon 3000000\n{cache} 1000000\n")
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    with pytest.raises(alma.AlmaError, match="2 MB is free"):
        alma.fit(read(RAGGED), method="nuts", draws=100_000)


def test_the_memory_of_a_gpu_counts():
    statistics = {"bytes_limit": 8000, "bytes_in_use": 3000}
    card = SimpleNamespace(platform="gpu", process_index=0, memory_stats=lambda: statistics)
    assert memory.shortage(0, 5000, (card,)) is None
    assert memory.shortage(0, 6000, (card,)) == ("the GPU's memory", 6000, 5000)
    assert memory.shortage(0, 6000, (card, card)) is None
