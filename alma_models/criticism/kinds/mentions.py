"""The checks of mentions, which are those of the votes on their candidates.

Unanimity is not among them: every candidate has a vote, which the model does not know.
"""

from alma_models.criticism.class_statistics import labels, pairs
from alma_models.criticism.kinds import classes

STATISTICS = {"pairs": pairs, "labels": labels}
ADVICE = {
    name: classes.ADVICE[name]._replace(models=(), otherwise=()) for name in ("labels", "pairs")
}
