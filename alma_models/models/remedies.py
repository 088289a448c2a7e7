"""Which models allow for what, best first. Advice elsewhere takes their names from here."""

LEANINGS = ("dawid_skene", "hierarchical")
UNUSUAL_CROWD = ("hierarchical",)
DIFFICULTY = ("carpenter", "glad", "random_effects")
DIFFICULTY_WITHOUT_CODERS = ("item_difficulty",)
SHARED_ERRORS = ("subtypes",)
COMMUNITIES = ("community", "nonparametric_community")
ORDERED_CLASSES = ("ordinal",)
RUNS_OF_ERRORS = ("bsc",)
UNLABELLED_TEXT = ("crf_ma",)
UNSEEN_ITEMS = ("gppl",)
