"""Write `simulated_reviews.csv`, which is drawn from Dawid-Skene, and the README's picture."""

from pathlib import Path

import numpy as np

import alma_models as alma


def right(share: float) -> np.ndarray:
    return np.where(np.eye(3), share, (1 - share) / 2)


CODERS = {
    "careful_1": right(0.92),
    "careful_2": right(0.88),
    "fair_1": right(0.75),
    "fair_2": right(0.72),
    "hasty": right(0.6),
    "rosy": np.array([[0.5, 0.2, 0.3], [0.03, 0.32, 0.65], [0.01, 0.02, 0.97]]),
    "random_1": right(1 / 3),
    "random_2": right(1 / 3),
}

data = alma.simulate(
    "dawid_skene",
    items=300,
    coders=len(CODERS),
    labels_per_item=5,
    classes=["negative", "neutral", "positive"],
    parameters={"prevalence": [0.35, 0.25, 0.4], "confusion": list(CODERS.values())},
    seed=0,
)
table = data.to_frame()
table["item"] = [f"review_{number + 1}" for number in table["item"]]
table["coder"] = np.array(list(CODERS))[table["coder"]]
table.to_csv(Path(__file__).with_name("simulated_reviews.csv"), index=False)

axes = alma.plots.coders(alma.fit(table))
axes.set_title("Eight simulated coders")
axes.figure.savefig(Path(__file__).parent.parent / "docs" / "coders.png", dpi=100)
