"""How much memory a fit needs, and how much there is."""

from pathlib import Path

import psutil

from alma_models.inference.layout import BLOCK_CELLS
from alma_models.inference.task import FLOAT32_LABELS, Subject

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def needed_bytes(subject: Subject, chains: int, draws_held: int) -> int:
    """An estimate of a fit's peak, beyond the data themselves."""
    data, structure = subject.data, subject.structure
    labels, classes = subject.whole.labels.size, len(data.classes) if subject.has_classes else 0
    cells = labels * structure.work_per_label
    cells = min(cells, BLOCK_CELLS) if structure.exchangeable else cells
    width = 8 if len(data) > FLOAT32_LABELS else 4
    return (
        40 * labels  # the layout, on the host and on the device
        + 8 * (4 + 2 * chains) * len(data.items) * classes  # votes and class probabilities
        + 24 * chains * cells  # a gradient's intermediates
        + 64 * chains * structure.emissions  # the table, and its derivatives
        + 8 * 200 * structure.size  # a method's state, and the draws behind the profiles
        + 3 * width * draws_held * structure.size  # draws are copied when chains are joined
    )


def available_bytes() -> int:
    """What is free on the machine, or in the container if that is less."""
    free = psutil.virtual_memory().available
    for path in map(Path, _CONTAINER_LIMITS):
        if path.is_file() and (limit := path.read_text().strip()).isdigit():
            free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return max(int(free), 0)


def gigabytes(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e8 else f"{size / 1e6:.0f} MB"
