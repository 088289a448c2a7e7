"""No wait for another thread is endless, since Windows would not hear Ctrl-C during it."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

import pytest

import alma_models as alma
from alma_models.executors import run_all
from alma_models.inference.threads import in_threads
from alma_models.readers.files import delimited
from alma_models.waiting import results_of


@pytest.fixture
def timeouts(monkeypatch):
    """The timeout of each wait of this thread, apart from those for a thread to start."""
    seen, wait, start = [], threading.Condition.wait, threading.Thread.start

    def watched(self, timeout=None):
        if threading.current_thread() is threading.main_thread():
            seen.append(timeout)
        return wait(self, timeout)

    def unwatched(self):
        before = len(seen)
        start(self)
        del seen[before:]

    monkeypatch.setattr(threading.Condition, "wait", watched)
    monkeypatch.setattr(threading.Thread, "start", unwatched)
    return seen


def slowly(value):
    time.sleep(0.05)
    return value


def test_chains_are_awaited_in_spells(timeouts):
    assert in_threads(slowly, "abc") == ["a", "b", "c"]
    assert timeouts
    assert None not in timeouts


def test_an_executor_is_awaited_in_spells(timeouts):
    with ThreadPoolExecutor(1) as pool:
        assert run_all({"a": lambda: slowly(1)}, pool) == {"a": 1}
    assert timeouts
    assert None not in timeouts


def test_a_long_file_is_awaited_in_spells(timeouts, monkeypatch, tmp_path):
    by_arrow = delimited._by_arrow
    monkeypatch.setattr(delimited, "BLOCK", 16)
    monkeypatch.setattr(delimited, "_by_arrow", lambda *block: slowly(by_arrow(*block)))
    path = tmp_path / "labels.csv"
    path.write_text("item,coder,label\n" + "".join(f"{i},a,{i % 2}\n" for i in range(8)))
    assert len(alma.read(path).items) == 8
    assert timeouts
    assert None not in timeouts


def test_a_failure_is_raised_while_earlier_work_goes_on():
    unfinished, failed = Future(), Future()
    failed.set_exception(TimeoutError("the job's own"))
    with pytest.raises(TimeoutError, match="the job's own"):
        results_of([unfinished, failed])
