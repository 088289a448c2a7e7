"""The `Fit` record: its profiles, its summary, its file and its ArviZ form."""
