"""How much is read. `docs/formats.md` states these."""

from alma_models.errors import AlmaError

MOST_BYTES = 2_000_000_000  # of one file, packed or unpacked
MOST_JSON_BYTES = 1_000_000_000  # it takes several times its size once parsed
MOST_EXPANSION = 500  # of a packed file, once past FREE_EXPANSION; real tables reach about 50
FREE_EXPANSION = 100_000_000
MOST_MEMBERS = 10_000
MOST_DEPTH = 100
MOST_COLUMNS = 20_000
MOST_CELLS = 500_000_000
MOST_EXCEL_CELLS = 20_000_000


def require_within(name: str, size: int, most: int, unit: str) -> None:
    """Refuse a file that is past a limit."""
    if size > most:
        raise AlmaError(
            f"{name} is past the limit of {most:,} {unit}. If it is the right file, "
            "split it, or keep only the columns that are needed."
        )


def most_unpacked(packed: int) -> int:
    """The bytes that a file of this size may unpack to."""
    return min(MOST_BYTES, max(FREE_EXPANSION, MOST_EXPANSION * packed))
