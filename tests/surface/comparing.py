"""What a program written against one surface would miss in another."""


def losses(released: dict, present: dict) -> list[str]:
    """A sentence for each. Additions are no loss."""
    found = []
    for owner, old in released.items():
        if (new := present.get(owner)) is None:
            found.append(f"{owner} is gone")
        elif isinstance(old, str):
            found += [f"{owner}: {loss}" for loss in _lost_calls(old, new)]
        else:
            found += [f"{owner} has lost {name}" for name in old if name not in new]
    return found


def _lost_calls(old: str, new: str):
    before, after = _arguments(old), _arguments(new)
    for name, (position, by_name, required) in before.items():
        if name not in after:
            yield f"{name} is gone"
            continue
        now_at, still_by_name, now_required = after[name]
        if position not in (None, now_at):
            yield f"{name} is no longer argument {position + 1}"
        if by_name and not still_by_name:
            yield f"{name} can no longer be given by name"
        if now_required and not required:
            yield f"{name} is now required"
    for name, (*_, required) in after.items():
        if required and name not in before:
            yield f"{name} is new and required"


def _arguments(signature: str) -> dict[str, tuple[int | None, bool, bool]]:
    """Each one's position, whether it can be named, and whether it is required."""
    parts = signature.split()
    ordered = [part for part in parts if part != "/"]
    starred = next((i for i, part in enumerate(ordered) if part[0] == "*"), len(ordered))
    unnamed = parts.index("/") if "/" in parts else 0
    return {
        part.rstrip("="): (i if i < starred else None, i >= unnamed, part[-1] not in "=.")
        for i, part in enumerate(ordered)
        if part != "*"
    }
