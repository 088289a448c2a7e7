"""Every model with its default settings, against Dawid-Skene by `nuts` on the same data."""

from collections.abc import Iterator

import alma_models as alma
from alma_models.models import classes
from benchmarks.measuring import Row, median_time, timed


def zoo() -> Iterator[Row]:
    for name in ("rte", "anesthesia", "dog"):
        data = alma.load(name)
        alma.fit(data, method="nuts")
        unit = median_time(lambda data=data: alma.fit(data, method="nuts"), 3)
        for model in classes.__all__:
            alma.fit(data, model, chains=1, draws=1)  # compiles the sampler
            seconds, fit = timed(alma.fit, data, model)
            checks = fit.run.checks
            right = f"; {alma.score(fit).correct} right" if len(data.gold) else ""
            yield Row(
                f"`{model}` on {name}, `{fit.method}`",
                f"{seconds:.1f} s; R-hat {checks['max_rhat']:.3f}; ESS {checks['min_ess']:,.0f}; "
                f"{checks.get('divergences', 0)} divergences{right}"
                + ("; fails its checks" if fit.run.problems else ""),
                f"Dawid-Skene by `nuts`: {unit:.1f} s",
                f"{seconds / unit:.1f} times as long",
            )
