"""The same fits on a GPU and on the CPU."""

from collections.abc import Iterator

import alma_models as alma
from alma_models.inference.devices import find_devices
from benchmarks.measuring import Row, afresh
from benchmarks.sampling import sample
from benchmarks.scale import by_vb


def gpu(device: str = "gpu") -> Iterator[Row]:
    afresh(_require, device)  # in another process, or this one would hold the card's memory
    for name, method in (("rte", "nuts"), ("rte", "gibbs"), ("SP", "gibbs")):
        data = alma.load(name)
        (cold, _, rate), (_, _, cpu_rate) = (
            afresh(sample, data, method, d) for d in (device, "cpu")
        )
        yield Row(
            f"Dawid-Skene on {name}, `{method}`, {device}",
            f"{rate:,.0f} effective draws/s; {cold:.1f} s cold",
            f"CPU: {cpu_rate:,.0f}/s",
            f"{rate / cpu_rate:.1f} times",
        )
    (cold, warm, *_), (_, cpu, *_) = (afresh(by_vb, 10**6, 10**4, 10, d) for d in (device, "cpu"))
    yield Row(
        f"Ten million labels, `vb`, {device}",
        f"{warm:.1f} s warm, {cold:.1f} s cold",
        f"CPU: {cpu:.1f} s",
        f"{cpu / warm:.1f} times",
    )


def _require(device: str) -> None:
    find_devices(device)
