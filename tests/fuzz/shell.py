"""Fuzz the shell analysis: `python -m tests.fuzz.shell CORPUS -max_total_time=300 -timeout=10`.

Needs `pip install atheris`. Inputs are only analysed, never run.
"""

import importlib
import pkgutil
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["context_lifecycle"]):
    import context_lifecycle.shell
    from context_lifecycle.shell.analysis import follow
    from context_lifecycle.shell.syntax import TooComplex
    from tests.guard_cases import PROFILES, Bench, command_cases

    for module in pkgutil.walk_packages(
        context_lifecycle.shell.__path__, "context_lifecycle.shell."
    ):
        importlib.import_module(module.name)


def check(bench, data):
    command = data.decode(errors="replace")
    try:
        action = follow(command, tool="Bash", cwd=str(bench.root), places=bench.places, env={})
    except TooComplex:
        return
    for finding in bench.verdict(action, PROFILES["scoped"], PROFILES["readonly"]).findings:
        assert finding.text.encode() and "\n" not in finding.text


if __name__ == "__main__":
    corpus = Path(sys.argv[1])
    corpus.mkdir(exist_ok=True)
    for number, (*_, command) in enumerate(command_cases()):
        (corpus / f"case-{number}").write_text(command)
    with tempfile.TemporaryDirectory() as folder:
        fixture = Bench(Path(folder))
        atheris.Setup(sys.argv, lambda data: check(fixture, data))
        atheris.Fuzz()
