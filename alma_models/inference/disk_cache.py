"""Compiled programs on disk.

JAX's own cache is one setting for the whole process, so it would take in the user's programs too.
"""

import hashlib
import os
import zlib
from contextlib import suppress
from pathlib import Path

import jax

from alma_models.errors import AlmaError
from alma_models.files import cache_folder, replacing
from alma_models.inference import _jax

MEGABYTES = 500  # unless ALMA_CACHE_MB says otherwise


def load_or_compile(lowered: jax.stages.Lowered, device: jax.Device) -> jax.stages.Compiled:
    """A cache that cannot be read or written costs only time."""
    limit = _limit()
    if not limit or _jax.has_own_cache():
        return lowered.compile(_jax.XLA_OPTIONS)
    text = lowered.as_text()
    if _jax.has_callback(text):
        return lowered.compile(_jax.XLA_OPTIONS)
    digest = hashlib.sha256(f"{_jax.target_of(device)}{_signature(lowered)}{text}".encode())
    path = cache_folder() / "compiled" / f"{digest.hexdigest()}-cache"
    with suppress(OSError, zlib.error, jax.errors.JaxRuntimeError):
        program = _jax.deserialise(zlib.decompress(path.read_bytes()), lowered, device)
        with suppress(OSError):
            path.touch()
        return program
    program = lowered.compile(_jax.XLA_OPTIONS)
    with suppress(OSError, AlmaError, NotImplementedError, jax.errors.JaxRuntimeError):
        with replacing(path) as temporary:
            temporary.write_bytes(zlib.compress(_jax.serialise(program), 1))
        _evict(path.parent, limit)
    return program


def _signature(lowered: jax.stages.Lowered) -> str:
    """The text leaves out the arguments that a program does not use."""
    return repr((jax.tree.leaves(lowered.args_info), _jax.arguments_used(lowered)))


def _limit() -> int:
    stated = os.environ.get("ALMA_CACHE_MB", "").strip() or str(MEGABYTES)
    if not stated.isdecimal():
        raise AlmaError(
            f"ALMA_CACHE_MB is {stated!r}. Set it to a whole number of megabytes, or to 0 to keep "
            "no compiled programs."
        )
    return int(stated) * 1_000_000


def _evict(folder: Path, limit: int) -> None:
    """Keep the programs that were used last, up to `limit` bytes."""
    entries = [(path.stat(), path) for path in folder.glob("*-cache")]
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
        limit -= status.st_size
        if limit < 0:
            path.unlink(missing_ok=True)
