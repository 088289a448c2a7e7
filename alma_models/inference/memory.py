"""How much memory a fit needs, and how much there is."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import jax
import psutil

from alma_models.inference.binding import FLOAT32_LABELS, BoundModel
from alma_models.inference.devices import Devices
from alma_models.inference.layout import BLOCK_CELLS

_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, which is blank in version 2: the limit, the usage, and the part that is cache.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


class Shortage(NamedTuple):
    """A memory that is too small for a fit."""

    memory: str
    needed: int
    free: int


def needed_bytes(bound: BoundModel, chains: int, draws_held: int) -> tuple[int, int]:
    """Estimates of a fit's peak, beyond the data themselves: on the host, and on the device."""
    data, structure = bound.data, bound.structure
    labels, classes = bound.whole.labels.size, len(data.classes) if bound.has_classes else 0
    cells = labels * structure.work_per_label
    cells = min(cells, BLOCK_CELLS) if structure.exchangeable else cells
    width = 8 if len(data) > FLOAT32_LABELS else 4
    on_host = (
        20 * labels  # the layout
        + 8 * (4 + chains) * len(data.items) * classes  # votes and class probabilities
        + 8 * 150 * structure.size  # the draws behind the profiles
        + 3 * width * draws_held * structure.size  # draws are copied when chains are joined
    )
    on_device = (
        20 * labels
        + 8 * chains * len(data.items) * classes
        + 24 * chains * cells  # a gradient's intermediates
        + 64 * chains * structure.emissions  # the table, and its derivatives
        + 8 * 50 * structure.size  # a method's state
    )
    return on_host, on_device


def shortage(on_host: int, on_device: int, devices: Devices) -> Shortage | None:
    """What is lacking, if anything. Shards divide most of the device's part between them."""
    if devices[0].platform == "cpu":
        on_host += on_device
    for device in (device for device in devices if device.process_index == jax.process_index()):
        if "bytes_limit" in (statistics := device.memory_stats() or {}):
            free = statistics["bytes_limit"] - statistics["bytes_in_use"]
            if on_device // len(devices) > free:
                return Shortage("the GPU's memory", on_device // len(devices), free)
    free = available_bytes()
    return Shortage("memory", on_host, free) if on_host > free else None


def available_bytes() -> int:
    """What is free on the machine, or in the container or the batch job if that is less."""
    return max(min([psutil.virtual_memory().available, *_free_in_cgroups()]), 0)


def _free_in_cgroups() -> Iterator[int]:
    """A limit may be set on the process's own cgroup, or on any that holds it."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, own = line.split(":", 2)
        for controller in _CGROUP_FILES.keys() & controllers.split(","):
            limit, usage, cache = _CGROUP_FILES[controller]
            for group in (Path(own.lstrip("/")), *Path(own.lstrip("/")).parents):
                folder = _CGROUPS / controllers / group
                with suppress(OSError, ValueError):  # it is not mounted, or its limit is "max"
                    most, used = (int((folder / name).read_text()) for name in (limit, usage))
                    sizes = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                    yield most - used + sum(int(sizes.get(name, 0)) for name in cache)


def gigabytes(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e8 else f"{size / 1e6:.0f} MB"
