"""A finished night, made once by the real `cl run` and put back before each test."""

import json
import shutil
from pathlib import Path

import pytest

from tests.project import CL, Project

LINES = "".join(f"line {number}\n" for number in range(1, 31))
AGENT = f"""
edit() {{ sed "s/^$1\\$/$2/" a.txt > a.new; mv a.new a.txt; }}
if grep -q 'line 2$' a.txt; then edit 'line 2' first; {CL} checkpoint --summary 'Edit the top'
elif ! test -e lib/new.txt; then edit 'line 15' second; mkdir lib; echo new > lib/new.txt
    {CL} checkpoint --summary 'Edit the middle'
else edit 'line 29' third; {CL} checkpoint --summary 'Edit the end' --done; fi
"""


class Morning(Project):
    def sh(self, script, **options):
        return self.run("sh", "-ec", script, **options).stdout

    def night(self, name, script, *flags, code=0):
        gate = ("--gate", "test ! -e poison && sh check.sh")
        run = ("run", "--worktree", name, "--task", f"Do {name}", "--cycles", "3", *gate, *flags)
        noting_its_id = ("sh", "-c", 'echo $$ > "$HOME/cl"; exec "$@"', "-", CL)
        return self.run(*noting_its_id, *run, "--", "sh", "-c", script, code=code)

    def record(self, name="x"):
        return json.loads(self.quick("status", "--run", name, "--json").stdout)["run"]

    def _record_file(self, name):
        [file] = self.home.glob(f".local/state/cl/runs/*/{name}/run.json")
        return file

    def copy(self, name="x"):
        return Path(json.loads(self._record_file(name).read_text())["worktree"])

    def edit_record(self, name, **fields):
        file = self._record_file(name)
        file.write_text(json.dumps(json.loads(file.read_text()) | fields))

    def state(self):
        """All of the person's that a refusal has to leave alone."""
        files = (p for p in self.root.rglob("*") if ".git" not in p.parts and p.is_file())
        refs = self.git("for-each-ref"), self.git("status", "--short", "--branch")
        return refs, {path: path.read_bytes() for path in files}

    def refuses(self, *args, saying, code=1):
        before, result = self.state(), self.cl(*args, code=code)
        assert saying in result.stderr, result.stderr
        assert self.state() == before
        return result

    def is_cleared(self, name="x"):
        return not self.git("branch", "--list", f"cl/{name}") and not self.copy(name).exists()


@pytest.fixture(scope="session")
def _first_morning(tmp_path_factory):
    base = tmp_path_factory.mktemp("morning")
    project = Morning(base / "live")
    project.git("init", "-q", "-b", "main")
    project.write("a.txt", LINES)
    project.write("b.txt", "b\n")
    project.write("check.sh", "true\n")
    project.write(".gitignore", "*.local\nbuild/\n")
    project.commit("first")
    project.night("x", AGENT)
    shutil.copytree(base / "live", base / "saved", symlinks=True)
    return base


@pytest.fixture
def morning(_first_morning):
    """The run `x` is ready: its three cycles edited lines 2, 15 and 29, and made `lib/new.txt`."""
    shutil.rmtree(_first_morning / "live")
    shutil.copytree(_first_morning / "saved", _first_morning / "live", symlinks=True)
    return Morning(_first_morning / "live")
