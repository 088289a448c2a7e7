import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import jaxlib.version
import pytest

import alma_models as alma
from alma_models.inference import _jax

# The short tests spend most of their time compiling programs that run for a moment. These flags
# make compiling several times as fast. The long checks run without them, as users do.
QUICK_COMPILING = [
    "--xla_backend_optimization_level=0",
    "--xla_llvm_disable_expensive_passes=true",
    "--xla_cpu_parallel_codegen_split_count=1",
]
OPTIMISING = {"xla_backend_optimization_level": 2, "xla_llvm_disable_expensive_passes": False}
if jaxlib.version.__version_info__ < (0, 11):  # XLA aborts at a flag that it no longer has
    QUICK_COMPILING.append("--xla_cpu_use_fusion_emitters=false")
    OPTIMISING["xla_cpu_use_fusion_emitters"] = True


def pytest_configure(config):
    cache = getattr(config, "cache", None)  # keeps compiled programs out of the user's own cache
    os.environ["ALMA_CACHE_DIR"] = str(cache.mkdir("alma")) if cache else tempfile.mkdtemp()
    if "not slow" in config.option.markexpr:
        os.environ.setdefault("XLA_FLAGS", " ".join(QUICK_COMPILING))


@pytest.fixture(scope="module")
def optimised():
    """Undoes `QUICK_COMPILING`, under which a long run of a sampler takes ten times as long."""
    with mock.patch.dict(_jax.XLA_OPTIONS, OPTIMISING):
        yield


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("ALMA_DATA_DIR"):
        pytest.skip("ALMA_DATA_DIR is not set, so the real data are not at hand")
    return Path(os.environ["ALMA_DATA_DIR"])


@pytest.fixture(scope="session")
def rte(data_dir):
    return alma.load("rte")


@pytest.fixture(scope="session")
def crowd():
    """Simulated: 120 items, 6 fair coders, 3 classes."""
    priors = {"accuracy": 0.8, "strength": 30, "prevalence": 10}
    return alma.simulate(
        items=120, coders=6, labels_per_item=3, classes=["x", "y", "z"], priors=priors, seed=1
    )


@pytest.fixture(scope="session")
def crowd_fit(crowd):
    return alma.fit(crowd, "dawid_skene", method="gibbs")


@pytest.fixture(scope="session")
def default_fit(crowd):
    return alma.fit(crowd)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("there is no chromium on the PATH")
    api = pytest.importorskip("playwright.sync_api", reason="the browser test needs playwright")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)
