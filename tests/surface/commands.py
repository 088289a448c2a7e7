"""The command line: its flags, the files that it writes, and the keys of its configs."""

import contextlib
import io
import json
import re
import tempfile
from pathlib import Path

import alma_models as alma
from alma_models.cli import main  # the `alma` command
from tests.surface.describing import Entries, described
from tests.surface.inputs import KINDS, data_of, readings, write_side_files

_RUNS = """
[fit]
model = "dawid_skene"
method = "gibbs"
chains = 2
draws = 200
warmup = 50
seed = 1
priors = { strength = 5 }
options = { thin = 1 }
[runs.one]
model = "dawid_skene"
method = "gibbs"
chains = 2
draws = 200
warmup = 50
seed = 2
priors = { strength = 6 }
options = { thin = 1 }
[runs.other]
seed = 3
[runs.vote]
rule = "greedy_consensus"
options = { tolerance = 5 }
[compare]
criterion = "kfold"
unit = "item"
folds = 2
[notes]
about = "anything"
"""


def flags() -> Entries:
    overview = _run("--help")
    commands = re.findall(r"^  (\w+)", overview.partition("Commands:")[2], re.MULTILINE)
    yield "alma", sorted(commands) + _flags_in(overview)
    for command in sorted(commands):
        yield f"alma {command}", _flags_in(_run(f"{command} --help"))


def outputs() -> Entries:
    with _scratch("classes"):
        yield from _written("fit in.csv --method vb", "fit")
        for command in ("aggregate in.csv", "predict fit/fit.nc in.csv", "next fit/fit.nc"):
            yield from _written(command, command.split()[0])
            yield f"alma {command}", _header(_run(command))
        yield from _written("report fit", "report")
        for command in ("inspect in.csv", "agreement in.csv", "models mace", "datasets rte"):
            yield f"alma {command}", ["prints"] if _run(command) else []
    for kind, (*_, rules) in KINDS.items():
        for rule in rules[:1]:
            with _scratch(kind):
                yield from _written(f"aggregate in.csv --kind {kind} --rule {rule}")


def outputs_for(kind) -> Entries:
    _, method, _ = KINDS[kind]
    with _scratch(kind):
        yield from _written(f"fit in.csv --kind {kind} --method {method} --draws 20", "fit")
        yield from _written("predict fit/fit.nc in.csv", "predicted")
        if kind == "classes":
            yield from _written(
                "fit in.csv --model community --method gibbs --draws 20 --warmup 20 --chains 2",
                "communities",
            )
            yield from _written("fit in.csv --model glad --method map", "difficulty")
            yield from _written("fit in.csv --group gold --method vb", "groups")
            yield from _written("simulate --items 6 --coders 3", "simulated.csv")
            Path("runs.toml").write_text(_RUNS)
            yield from _written("fit in.csv --config runs.toml", "runs")
            yield from _written("compare in.csv --config runs.toml", "compared")


def config_keys() -> Entries:
    taken = set()

    def fit_by_config(data, run, *files):
        lines = [f"{key} = {_toml(value)}" for key, value in data.items()]
        Path("data.toml").write_text("\n".join(["[data]", *lines, "[fit]", run]))
        _run(" ".join(["fit --config data.toml", *files]))
        taken.update(data)

    with _scratch("classes"):
        for kind, table, options in readings():
            table.to_csv("table.csv", index=False)
            _, method, rules = KINDS[kind]
            run = f"rule = '{rules[0]}'" if rules else f"method = '{method}'"
            fit_by_config({"files": "table.csv", "kind": kind} | options, run)
        for files, options in write_side_files(Path.cwd()):
            fit_by_config({"files": files} | options, "rule = 'majority'")
        # A file that is named prevails, so nothing is downloaded.
        fit_by_config({"public": "ner", "part": "test"}, "rule = 'majority'", "in.csv")
        yield "[data]", sorted(taken)

        Path("runs.toml").write_text(_RUNS)
        yield from _written("fit in.csv --config runs.toml --run vote", "runs")
        for section, keys in re.findall(r"^(\[.*\])\n([^[]*)", _RUNS, re.MULTILINE):
            yield section, re.findall(r"^\w+", keys, re.MULTILINE)


def public_data() -> Entries:
    """Needs ALMA_DATA_DIR."""
    yield from described("load('ner', part='test')", alma.load("ner", part="test").to_frame())
    yield from described("load('rte', repeats='last')", alma.load("rte", repeats="last").to_frame())
    with _scratch("classes"):
        yield from _written("datasets rte", "rte.csv")


def _run(command: str) -> str:
    out, err = io.StringIO(), io.StringIO()
    try:
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            main(command.split())
    except SystemExit as stop:
        if stop.code:
            raise AssertionError(f"alma {command}\n{err.getvalue()}") from None
    return out.getvalue()


def _flags_in(help_text: str) -> list[str]:
    """With `=` after those that take a value."""
    found = []
    for names, value in re.findall(r"^  (-[\w-]+(?:(?:, | / )-[\w-]+)*)( \S)?", help_text, re.M):
        found += [flag + "=" * bool(value) for flag in re.findall(r"-[\w-]+", names)]
    return sorted(found)


@contextlib.contextmanager
def _scratch(kind):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        rows = data_of(kind).to_frame()
        if kind == "label_sets":
            rows = rows.assign(**{c: rows[c].map(_as_cell) for c in ("label", "gold")})
        rows.to_csv("in.csv", index=False)
        yield


def _as_cell(classes) -> str:
    return json.dumps(sorted(classes))


def _written(command: str, out: str = "out") -> Entries:
    """The files that it writes, and the columns of each table."""
    _run(f"{command} --out {out}")
    paths = sorted(path for path in (Path(out), *Path(out).rglob("*")) if path.is_file())
    yield f"alma {command} --out {out}", [path.as_posix() for path in paths]
    for path in paths:
        if path.suffix == ".csv":
            yield f"alma {command}: {path.as_posix()}", _header(path.read_text("utf-8-sig"))


def _header(table: str) -> list[str]:
    return table.partition("\n")[0].split(",")


def _toml(value) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(entry)}" for key, entry in value.items()) + "}"
    return json.dumps(value)
