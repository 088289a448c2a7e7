"""An output folder holds one run, and loses no file that alma did not write.

A hidden manifest has the checksum of each file of ours. New files are written aside, and entered
in it. Then all the old ones go, and only then do the new ones take their places. So wherever that
stops, the folder has files of one run only, and the manifest knows them.
"""

import hashlib
import json
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import locket

from alma_models.cli import recognition
from alma_models.cli.recognition import FIT, LABELS, NEXT, REPORT
from alma_models.errors import AlmaError, warn
from alma_models.files import replacing, sync, writing

Writers = Mapping[str, Callable[[Path], None]]
Names = Callable[[str], bool]

HIDDEN = ".alma"


@dataclass
class Manifest:
    run: str = ""  # changes whenever a new run takes the folder
    files: dict[str, list[str]] = field(default_factory=dict)  # two checksums while one is replaced
    subfolders: list[str] = field(default_factory=list)  # of a config's runs

    @classmethod
    def of(cls, folder: Path) -> "Manifest":
        """As recorded. A folder with no usable record is judged by its files' content."""
        try:
            found = cls(**json.loads((folder / HIDDEN / "manifest.json").read_bytes()))
            found.files = {k: list(found.files[k]) for k in os.listdir(folder) if k in found.files}
            found.subfolders = [k for k in found.subfolders if re.fullmatch(r"[\w-]+", k)]
        except (OSError, ValueError, TypeError):
            return cls(files={k: [_checksum(folder / k)] for k in recognition.results_in(folder)})
        if REPORT not in found.files and recognition.is_report(folder / REPORT):
            found.files[REPORT] = [_checksum(folder / REPORT)]
        return found

    def save(self, folder: Path) -> None:
        with replacing(folder / HIDDEN / "manifest.json") as path:
            path.write_text(json.dumps(asdict(self), indent=1), encoding="utf-8")


class Folder:
    """A claim on a folder, which is refused at once if it would cost the user a file.

    Parameters
    ----------
    inputs : paths
        What the command reads.
    writes, keeps : functions of a name
        The files that the command will write, and the files and subfolders of the folder's run
        that it builds on. The rest of that run goes at the first `write`.
    runs : names
        The subfolders that a config's runs will fill. Each has this folder as its `parent`.
    """

    def __init__(
        self,
        path: Path,
        inputs: Collection[Path],
        writes: Names = lambda name: False,
        keeps: Names | None = None,
        runs: Collection[str] = (),
        parent: "Folder | None" = None,
    ) -> None:
        self.shown, self.path = path, Path(os.path.realpath(path.expanduser()))
        self._inputs, self._writes, self._keeps = inputs, writes, keeps
        self._runs, self._parent = runs, parent
        nested = parent and parent.path == self.path.parent  # and not a link to another disk
        self._aside = (self.path.parent if nested else self.path) / HIDDEN
        with writing(self.shown):
            self.manifest = Manifest.of(self.path)
            self._outgoing(self.manifest, writes)

    def write(self, writers: Writers) -> list[Path]:
        """Put the files in place, and return those that went with no successor."""
        with self._parent._locked() if self._parent else nullcontext(), self._locked():
            staged = {name: self._aside / f"{name}.part" for name in writers}
            for name, write in writers.items():
                try:
                    write(staged[name])
                except AlmaError as error:  # have a full disk reported under the folder's name
                    cause = error.__cause__
                    raise (cause if isinstance(cause, OSError) else error) from None
                sync(staged[name])
            with ThreadPoolExecutor(1) as apart:  # where Ctrl-C waits for it to finish
                return apart.submit(self._commit, staged).result()

    def _commit(self, staged: dict[str, Path]) -> list[Path]:
        try:  # again, because the work took time
            manifest, outgoing = self._confirmed(staged)
            above = self._parent and self._parent._confirmed({})
        except AlmaError as error:
            if LABELS not in staged:
                raise
            refuge = tempfile.mkdtemp(prefix="results-", dir=self._aside)
            for name, path in staged.items():
                path.replace(Path(refuge, name))
            raise AlmaError(f"{error} The new results are safe in {refuge}.") from error
        removed = []
        if self._parent and above:
            manifest_above, outgoing_above = above
            others = [k for k in outgoing_above if not is_same(self._parent.path / k, self.path)]
            removed = self._parent._turn_over(manifest_above, others, {})
        return removed + self._turn_over(manifest, outgoing, staged)

    def _confirmed(self, names: Collection[str]) -> tuple[Manifest, list[str]]:
        manifest = Manifest.of(self.path)
        if self._keeps and manifest.run != self.manifest.run:
            raise AlmaError(
                f"Another run has taken {self.shown} meanwhile. Give each its own folder."
            )
        return manifest, self._outgoing(manifest, lambda name: name in names or self._writes(name))

    def _outgoing(self, manifest: Manifest, writes: Names) -> list[str]:
        """What must go, with the fit last. It is an error if any of it is the user's."""
        outgoing = []
        for name in sorted({*recognition.NAMES, *manifest.files}, key=lambda k: (k == FIT, k)):
            path, shown = self.path / name, self.shown / name
            listed = name in manifest.files
            stale = listed and not (self._keeps and self._keeps(name))
            if not os.path.lexists(path) or not (stale or writes(name)):
                continue
            if listed:
                ours = path.is_file() and _checksum(path) in manifest.files[name]
            else:
                ours = name == FIT and recognition.is_fit(path)
            if name == NEXT and not ours and not writes(name):
                continue  # it is a worksheet, and the user has filled it in
            require_no_input(shown, self._inputs)
            if not ours:
                why = (
                    "has changed since alma wrote it"
                    if listed
                    else "was not written by alma, or has changed"
                )
                raise AlmaError(
                    f"{shown} {why}, and this run would replace it. Move or delete it, or give "
                    "--out another folder."
                )
            outgoing.append(name)
        for name in sorted({*manifest.subfolders, *self._runs}):
            kept = name not in self._runs and self._keeps and self._keeps(name)
            if not kept and (self.path / name).is_dir() and not (self.path / name).is_symlink():
                Folder(self.shown / name, self._inputs)
                outgoing.append(name)
        return outgoing

    def _turn_over(
        self, manifest: Manifest, outgoing: list[str], staged: dict[str, Path]
    ) -> list[Path]:
        new = {name: [_checksum(path)] for name, path in staged.items()}
        if not self._keeps or LABELS in outgoing:
            manifest.run = uuid.uuid4().hex
        if FIT in outgoing and FIT not in manifest.files:
            manifest.files[FIT] = [_checksum(self.path / FIT)]
        for name in new:
            manifest.files[name] = manifest.files.get(name, []) + new[name]
        manifest.subfolders = sorted({*manifest.subfolders, *self._runs})
        manifest.save(self.path)

        for name in outgoing:
            if (self.path / name).is_dir():
                Folder(self.shown / name, self._inputs)._vacate()
            else:
                (self.path / name).unlink()
        sync(self.path)
        for name in sorted(staged, key=lambda name: name != FIT):
            staged[name].replace(self.path / name)
        sync(self.path)

        def stays(name: str) -> bool:
            return name not in outgoing and bool(self._keeps and self._keeps(name))

        manifest.files = {k: v for k, v in manifest.files.items() if stays(k)} | new
        manifest.subfolders = sorted({*filter(stays, manifest.subfolders), *self._runs})
        manifest.save(self.path)
        if (LABELS in staged or self._runs) and (strays := self._strays(manifest)):
            warn(
                f"Left {', '.join(strays)} in {self.shown}, though no part of this run. Move or "
                "delete what you no longer need."
            )
        gone = [k for k in outgoing if not (k in staged or k in self._runs or self._writes(k))]
        # From now on, this run only adds to what it has written.
        self.manifest, self._keeps = manifest, lambda name: True
        self._writes, self._runs = lambda name: False, ()
        return [self.shown / name for name in gone]

    def _strays(self, manifest: Manifest) -> list[str]:
        """Results that the user may have put here on purpose, and that no manifest accounts for."""
        return [
            path.name
            for path in sorted(self.path.iterdir())
            if path.name not in {*manifest.files, *manifest.subfolders}
            and not (self._keeps and self._keeps(path.name))
            and (
                recognition.is_fit(path)
                if path.name == FIT
                else not os.path.exists(path / HIDDEN) and LABELS in recognition.results_in(path)
            )
        ]

    def _vacate(self) -> None:
        with self._locked():
            manifest, outgoing = self._confirmed(())
            self._turn_over(manifest, outgoing, {})
        if os.listdir(self.path) == [HIDDEN] and not any(self.path.glob(f"{HIDDEN}/results-*")):
            shutil.rmtree(self.path)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Two runs take turns. The system frees the lock of one that is killed."""
        hidden = self.path / HIDDEN
        with writing(self.shown):
            hidden.mkdir(parents=True, exist_ok=True)
            with locket.lock_file(str(hidden / "lock")):
                try:
                    yield
                finally:
                    for part in hidden.glob("*.part"):
                        part.unlink()


def require_no_input(target: Path, inputs: Iterable[Path]) -> None:
    if any(is_same(target, path) for path in inputs):
        raise AlmaError(
            f"{target} is an input of this command, and would be lost. Give --out another place."
        )


def is_same(target: Path, given: Path) -> bool:
    """By identity, so that links and spellings make no difference. `-` is standard input."""
    with suppress(OSError, ValueError):
        read = os.fstat(0) if str(given) == "-" else os.stat(os.path.expanduser(given))
        return os.path.samestat(read, os.stat(os.path.realpath(os.path.expanduser(target))))
    return False


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
