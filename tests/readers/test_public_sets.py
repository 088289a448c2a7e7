import functools
import hashlib
import http.server
import threading

import pytest

import alma_models as alma
from alma_models import loading as public

CONTENT = b"item,coder,label\na,u,x\nb,u,y\n"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A catalogue of one set, which a server on loopback offers."""
    (tmp_path / "toy.csv").write_bytes(CONTENT)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/toy.csv"
        labels = {"path": "toy/toy.csv", "url": url, "sha256": hashlib.sha256(CONTENT).hexdigest()}
        entry = {"citation": "Simulated.", "licence": "none", "labels": labels}
        monkeypatch.setattr(public, "_catalogue", lambda: {"toy": entry})
        monkeypatch.setenv("ALMA_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("ALMA_DATA_DIR", raising=False)
        yield tmp_path / "toy.csv"
        server.shutdown()


def test_a_set_is_downloaded_once(served):
    assert len(alma.load("toy")) == 2
    served.unlink()
    assert "Licence: none" in alma.load("toy").source


def test_a_changed_download_is_refused(served):
    served.write_bytes(CONTENT + b"c,u,x\n")
    with pytest.raises(alma.AlmaError, match="checksum differs"):
        alma.load("toy")
    served.unlink()
    with pytest.raises(alma.AlmaError, match="ALMA_DATA_DIR"):
        alma.load("toy")


def test_a_changed_local_copy_is_refused(served, monkeypatch):
    (served.parent / "toy").mkdir()
    (served.parent / "toy" / "toy.csv").write_bytes(b"other")
    monkeypatch.setenv("ALMA_DATA_DIR", str(served.parent))
    with pytest.raises(alma.AlmaError, match="not the published file"):
        alma.load("toy")


@pytest.mark.parametrize("name", alma.datasets().index)
def test_each_set_is_as_described(data_dir, name):
    data, about = alma.load(name), alma.datasets().loc[name, "about"]
    size = len(data.observations("item") if data.kind == "sequences" else data.items)
    assert f" {size:,} " in about or f" {len(data):,} labels" in about
    assert data.anonymous or f" {len(data.coders)} coders" in about or "many classes" in about
    assert ("gold" in about) == (len(data.gold) > 0)
