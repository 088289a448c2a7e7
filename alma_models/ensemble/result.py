"""What `aggregate` returns for class labels."""

from dataclasses import dataclass

import pandas as pd

from alma_models.data.consensus import Consensus
from alma_models.text import counted, listed, printable, table_text

SURE = 0.95


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BestLabels(Consensus):
    """The best labels, and how they came about. It has the attributes of `Consensus`, and these.

    Attributes
    ----------
    members : pandas.DataFrame
        For the model's probabilities, `tempered` and `untempered`: the `weight` of each, the mean
        `sharpness` by which its log odds were multiplied, and its `agreement`, the share of items
        on which it alone gives the same label.
    overruled : pandas.DataFrame
        By item whose `label` has fewer `votes` than the `majority`: the `log_odds` of the one
        against the other, and the part of them, `prior`, that is due to no vote.
    contributions : pandas.DataFrame
        The votes on those items, each with its `contribution` to the log odds.
    dependence : pandas.DataFrame
        By pair of coders: the `items` that they share, their `agreement`, and the `correlation`
        of their errors, the most surely dependent first. It has the pairs with 20 items or
        more, among the 300 busiest coders.
    effective_coders : float
        How many independent coders an item's labels are worth, on average.
    coders_per_item : float
        How many it has, on average.
    cliques : tuple of tuples
        Sets of coders whose errors are nearly the same, and who are not yet in one group.
    calibrated_on : int
        The number of known answers to which the calibration was adapted.
    """

    members: pd.DataFrame
    overruled: pd.DataFrame
    contributions: pd.DataFrame
    dependence: pd.DataFrame
    effective_coders: float
    coders_per_item: float
    cliques: tuple[tuple, ...]
    calibrated_on: int

    def __repr__(self) -> str:
        sure = (self.labels["confidence"] >= SURE).mean()
        lines = [
            f"Best labels for {counted(len(self.labels), 'item')}: {sure:.0%} have a confidence "
            f"of {SURE} or more, {len(self.overruled):,} overrule the majority, "
            f"{counted(int(self.labels['tie'].sum()), 'tie')}",
            how_calibrated(self.members["weight"].iloc[-1], self.calibrated_on),
            f"An item has {self.coders_per_item:.1f} coders, who are worth "
            f"{self.effective_coders:.1f} independent ones",
            *(f"These err together: {listed(clique, 8)}" for clique in self.cliques[:5]),
        ]
        if len(self.dependence) and not self.cliques:
            pair = self.dependence.iloc[0]
            lines.append(
                f"Most dependent: {listed(self.dependence.index[0])}, whose errors correlate at "
                f"{pair['correlation']:.2f} on {int(pair['items']):,} items"
            )
        return "\n".join([*map(printable, lines), table_text(self.labels.head())])


def how_calibrated(independent: float, known: int) -> str:
    """For a summary."""
    if independent > 0.5:
        return "The coders seem to err independently, so their evidence counts in full"
    learnt = f"and adapted to {counted(known, 'known answer')}" if known else "as real sets need"
    return f"The evidence is tempered for errors that coders share, {learnt}"
