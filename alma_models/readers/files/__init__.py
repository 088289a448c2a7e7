"""From bytes to tables of text. `sheets` is the way in."""
