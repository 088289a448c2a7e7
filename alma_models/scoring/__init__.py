"""Agreement among coders, and what the kinds share in scoring against gold."""
