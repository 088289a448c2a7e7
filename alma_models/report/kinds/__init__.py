"""For each kind of data: the `QUESTION` that coders answer and what they `AGREE_ON`, the columns
of its `CODERS`, of which the one with a bar orders them, and its `doubts`."""
