"""A fit in a few lines, for terminals and notebooks."""

from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from alma_models.inference.runner import Run
from alma_models.results.profiles import FLAGS
from alma_models.text import counted, printable, table_text

if TYPE_CHECKING:
    from alma_models.results.record import Fit

SURE = 0.95
ROWS_SHOWN = 8


def verdict(run: Run) -> str:
    """Whether the fit can be relied on, in plain words."""
    if run.problems:
        return " ".join(["Do not rely on this fit.", *run.problems])
    if run.gives == "point":
        return "The mode was found. It has no intervals, and its probabilities are too sure."
    if run.gives == "approximate":
        return (
            "The approximation converged. Its intervals tend to be too narrow; "
            "sample exactly where they matter."
        )
    figures = f"R-hat at most {run.checks['max_rhat']:.3f}"
    figures += f", at least {run.checks['min_ess']:,.0f} effective draws"
    figures += ", no divergences" if "divergences" in run.checks else ""
    return f"The chains converged: {figures}."


def as_text(fit: "Fit") -> str:
    lines = [printable(line) for line in (_heading(fit), verdict(fit.run), *_facts(fit))]
    for caption, table in _tables(fit).items():
        lines += ["", caption, table_text(table)]
    return "\n".join(lines)


def as_html(fit: "Fit") -> str:
    colour = "#c62828" if fit.run.problems else "#2e7d32"
    parts = [
        f"<p><strong>{escape(_heading(fit))}</strong></p>",
        f'<p style="border-left: 4px solid {colour}; padding-left: .6em">'
        f"{escape(verdict(fit.run))}</p>",
        f"<ul>{''.join(f'<li>{escape(fact)}</li>' for fact in _facts(fit))}</ul>",
    ]
    for caption, table in _tables(fit).items():
        parts += [
            f"<p>{escape(caption)}</p>",
            table.to_html(float_format="{:.3f}".format, border=0),
        ]
    # The classes stop MathJax from reading a name between dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _heading(fit: "Fit") -> str:
    return f"{fit.model_name} by {fit.method}, on {fit.data}"


def _facts(fit: "Fit") -> list[str]:
    counts, labels = fit.data.codes.counts, fit.labels
    sure = counted(int(counts[labels["confidence"] >= SURE].sum()), "item")
    facts = [
        f"Labels: {sure} at {SURE:.0%} confidence or more, "
        f"{int(counts[labels['tie']].sum()):,} too close to call."
    ]
    if not fit.data.anonymous:
        raised = {flag: fit.coders["flags"].str.contains(flag).sum() for flag in FLAGS}
        flags = ", ".join(f"{flag} {number:,}" for flag, number in raised.items() if number)
        facts.append(f"Coders flagged: {flags or 'none'}.")
    if fit.run.chosen_because:
        facts.append(f"Method: auto chose {fit.method}, because {fit.run.chosen_because}.")
    return [*facts, *fit.run.notes]


def _tables(fit: "Fit") -> dict[str, pd.DataFrame]:
    tables = {"Classes": fit.prevalence}
    if fit.prevalence_by_group is not None and len(fit.prevalence_by_group) <= 2 * ROWS_SHOWN:
        tables["Classes by group"] = fit.prevalence_by_group
    if fit.communities is not None:
        tables["Communities"] = fit.communities[["share", "share_low", "share_high", "accuracy"]]
    if fit.difficulty is not None:
        tables["The hardest items"] = fit.difficulty.head(ROWS_SHOWN // 2)
    if not fit.data.anonymous:
        columns = ["labels", "accuracy", "accuracy_low", "accuracy_high", "flags"]
        coders = fit.coders[columns].sort_values("accuracy", kind="stable")
        caption = "Coders" if len(coders) <= ROWS_SHOWN else "The least accurate coders"
        tables[caption] = coders.head(ROWS_SHOWN)
    return {caption: table.dropna(axis=1, how="all") for caption, table in tables.items()}
