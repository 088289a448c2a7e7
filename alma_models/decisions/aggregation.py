"""`aggregate`: only the best labels."""

import inspect
from typing import Any

from alma_models.data import Consensus, Data
from alma_models.errors import require_choice
from alma_models.readers.reading import Source, as_annotations
from alma_models.rules import kinds_of_rule, rules_for


def aggregate(data: Data | Source, rule: str | None = None, **options: Any) -> Consensus:
    """One label for each item.

    Parameters
    ----------
    data : Annotations
        Or anything that `read` takes without options.
    rule : {"majority", "bias_difference", "bias_ratio", "greedy_consensus"}, optional
        Without one, you get the best labels that the package can give, by a procedure that may
        improve from release to release. At present it fits `dawid_skene`, or `pooled` to vote
        counts.
    **options
        `tolerance` for `greedy_consensus`: how many disagreements a coder is forgiven (15).
        Without a rule: `seed`, `device` and `progress`.
    """
    data = as_annotations(data, kinds_of_rule(rule) if rule else ())
    if rule is not None:
        require_choice("rule", rule, rules_for(data.kind))
    method = _by_model if rule is None else rules_for(data.kind)[rule]
    for option in options:
        accepted = list(inspect.signature(method).parameters)[1:]
        require_choice(f"option of {rule or 'aggregate'}", option, accepted)
    return method(data, **options)


def _by_model(
    data: Data, *, seed: int = 0, device: Any = "cpu", progress: bool | None = None
) -> Consensus:
    # Imported here so that rules never load JAX.
    from alma_models.fitting import fit

    result = fit(data, seed=seed, device=device, progress=progress)
    tables = result.labels, result.probabilities, result.coders
    return Consensus(*tables, result.model_name, spans=result.spans)
