"""For each kind of data, `suggest`: what `next_labels` returns."""
