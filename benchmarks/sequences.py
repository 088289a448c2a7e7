"""`bsc` against token-wise Dawid-Skene, on the crowdsourced named entities."""

from collections.abc import Iterator

import alma_models as alma
from benchmarks.measuring import Row, afresh, median_time, peak_gigabytes, timed


def sequences() -> Iterator[Row]:
    (cold, warm, memory), (peer_cold, peer, _) = (afresh(_by_vb, m) for m in ("bsc", "dawid_skene"))
    yield Row(
        "`bsc` on NER, 406,000 tags, `vb`",
        f"{warm:.2f} s warm, {cold:.1f} s cold; {memory:.2f} GB",
        f"`dawid_skene` by token: {peer:.2f} s warm, {peer_cold:.1f} s cold",
        f"{warm / peer:.1f} times as long warm, {cold / peer_cold:.1f} cold",
    )
    even, uneven = (afresh(_simulated, sizes) for sizes in ([10] * 3000, [10_000, *[10] * 2000]))
    yield Row(
        "One sequence of 10,000 tokens among 2,000 of 10, `vb`",
        f"{uneven[0]:.2f} s warm; {uneven[1]:.2f} GB",
        f"3,000 of 10: {even[0]:.2f} s; {even[1]:.2f} GB",
        f"{uneven[0] / even[0]:.1f} times as long",
    )


def _by_vb(model: str) -> tuple[float, float, float]:
    data = alma.load("ner")
    cold, _ = timed(lambda: alma.fit(data, model, method="vb"))
    return cold, median_time(lambda: alma.fit(data, model, method="vb"), 3), peak_gigabytes()


def _simulated(lengths: list[int]) -> tuple[float, float]:
    data = alma.simulate("bsc", length=lengths, priors={"accuracy": 0.8})
    alma.fit(data, method="vb")
    return timed(alma.fit, data, method="vb")[0], peak_gigabytes()
