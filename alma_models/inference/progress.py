"""The progress bar, for terminals and notebooks alike."""

import sys

from tqdm import tqdm


def progress_bar(shown: bool | None, description: str, total: int | None = None) -> tqdm:
    """A bar on stderr that clears itself. By default it is shown only if someone is watching."""
    if shown is None:
        shown = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(desc=description, total=total, disable=not shown, leave=False, unit=" steps")
