"""What Git shows of a run's work, on real commits."""

import json
import os
import subprocess
import sys

import pytest

from context_lifecycle.models.run import RunRecord
from context_lifecycle.run.concerns import (
    base_tests,
    base_tests_restored,
    concerns,
    put_own_tests_back,
)

PYPROJECT = '[project]\nversion = "1"\n[tool.pytest.ini_options]\naddopts = "-q"\n'
SCRIPTS = {"test": "node --test", "verify": "sh tools/check.sh", "build": "tsc"}
BASE = {
    "app.py": "x = 1\n",
    "PLAN.md": "- [ ] one\n- [ ] two\n",
    "Makefile": "test:\n\t@python tools/run.py\nship:\n\tsh tools/ship.sh\n",
    "pyproject.toml": PYPROJECT,
    "setup.cfg": "[metadata]\nname = a\n",
    "package.json": json.dumps({"scripts": SCRIPTS}),
    "tools/check.sh": "make test\n",
    "tools/run.py": "",
    "tools/ship.sh": "",
    "tests/test_a.py": "def test_a(): assert True\n",
    "tests/data [1].txt": "old",
    "vendor/lib.so": "old",
}


class Repo:
    def __init__(self, folder):
        self.folder = folder
        self.git("init", "-q")
        self.base = self.commit(BASE)

    def git(self, *args):
        who = ("-c", "user.name=A", "-c", "user.email=a@example.test")
        env = {"PATH": os.environ["PATH"], "HOME": str(self.folder)}
        return subprocess.check_output(["git", *who, *args], cwd=self.folder, env=env, text=True)

    def commit(self, files):
        for name, text in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text)
        self.git("add", "-A")
        self.git("commit", "-qm", "Work", "--allow-empty")
        return self.git("rev-parse", "HEAD").strip()


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path)


def package(**scripts):
    return {"package.json": json.dumps({"scripts": SCRIPTS | scripts})}


@pytest.mark.parametrize(
    ("gate", "files", "expected"),
    [
        ("pytest", {"app.py": "x = 2", "tests/test_b.py": "", "PLAN.md": "- [x] one\n"}, ""),
        ("pytest", {}, "Nothing was changed."),
        ("pytest", {".context/sessions/a/b.yaml": ""}, "Nothing was changed."),
        ("pytest", {"PLAN.md": "- [x] one\n- [X] two\n"}, "but the boxes ticked in PLAN.md."),
        ("", {"app.py": "x = 2"}, "There is no gate"),
        ("pytest", {"tests/test_a.py": None}, "Test files were deleted: tests/test_a.py."),
        ("pytest", {"tests/test_a.py": None, "tests/test_moved.py": ""}, ""),
        ("pytest", {"tests/conftest.py": "collect_ignore = []"}, "gate: tests/conftest.py."),
        ("pytest", {"pyproject.toml": PYPROJECT.replace("1", "2")}, ""),
        ("pytest", {"pyproject.toml": PYPROJECT.replace("-q", "-k a")}, "gate: pyproject.toml."),
        ("pytest", {"pyproject.toml": "[broken"}, "gate: pyproject.toml."),
        ("pytest", {"setup.cfg": "[metadata]\nname = b\n"}, ""),
        ("pytest", {"setup.cfg": "[tool:pytest]\naddopts = -k a\n"}, "gate: setup.cfg."),
        ("pytest", {"Makefile": "docs:\n", ".github/workflows/ci.yml": ""}, ""),
        ("pytest", {"tox.ini": "[testenv]\ndeps = a\n", "noxfile.py": "x"}, ""),
        ("pytest", {"tox.ini": "[pytest]\naddopts = -k a\n"}, "gate: tox.ini."),
        ("python -m tox", {"tox.ini": "[testenv]\ndeps = a\n"}, "gate: tox.ini."),
        ("uv run nox -s tests", {"noxfile.py": "x"}, "gate: noxfile.py."),
        ("make test", {"Makefile": "test:\n"}, "gate: Makefile."),
        ("make test", {"tools/ship.sh": "true"}, ""),
        ("npm test", package(build="vite"), ""),
        ("npm test", package(test="true"), "gate: package.json."),
        ("npm run verify", package(verify="true"), "gate: package.json."),
        ("npm run verify", {"tools/run.py": "exit()"}, "gate: tools/run.py."),
        ("cd tools && CI=1 bash -e check.sh", {"tools/check.sh": ""}, "gate: tools/check.sh."),
        ("./tools/check.sh", {"tools/check.sh": ""}, "gate: tools/check.sh."),
        ("grep -q x app.py && python -m mypy app.py", {"app.py": "x = 2"}, ""),
        ("python tests/test_a.py", {"tests/test_a.py": "more"}, ""),
        ("make", {f"obj/{n}.o": "" for n in range(300)}, "build output, 300 files: obj/0.o"),
        ("make", {"app": "\x7fELF", "node_modules/a/package.json": "{}"}, "output, 2 files"),
        ("make", {"vendor/new.so": "", "tests/fixtures/a.o": "", "LICENSE": "MIT"}, ""),
    ],
)
def test_concerns(repo, gate, files, expected):
    run = RunRecord(base=repo.base, gate_command=gate)
    found = concerns(run, str(repo.folder), repo.commit(files))
    assert len(found) == bool(expected) and expected in "".join(found)


def test_in_the_persons_checkout_only_the_runs_own_files_count(repo):
    (repo.folder / "Makefile").write_text("the person's edit")
    (repo.folder / "PLAN.md").write_text("- [x] one\n- [ ] two\n")
    run = RunRecord(base=repo.base, gate_command="make test", cycles=[{"files": ["PLAN.md"]}])
    [found] = concerns(run, str(repo.folder), "")
    assert "boxes ticked in PLAN.md" in found


CHANGED_TESTS = {"app.py": "x = 2", "tests/test_a.py": "", "tests/data [1].txt": None}
CHANGED_TESTS |= {"tests/test_new.py": "new"}


def test_the_bases_tests_come_back_for_a_while(repo):
    folder = str(repo.folder)
    names = base_tests(folder, repo.base, repo.commit(CHANGED_TESTS))
    assert names == ["tests/data [1].txt", "tests/test_a.py"]
    (repo.folder / "tests/test_a.py").write_text("not committed")
    with base_tests_restored(folder, repo.base, names):
        assert repo.git("diff", "--name-only", repo.base, "--", "*.py") == "app.py\n"
        assert (repo.folder / names[0]).read_text() == "old"
    assert repo.git("status", "--porcelain") == " M tests/test_a.py\n"
    assert (repo.folder / "tests/test_a.py").read_text() == "not committed"


def test_a_kill_while_they_are_back_loses_nothing(repo):
    folder = str(repo.folder)
    names = base_tests(folder, repo.base, repo.commit(CHANGED_TESTS))
    dies = (
        "import os; from context_lifecycle.run.concerns import base_tests_restored\n"
        f"with base_tests_restored(*{(folder, repo.base, names)}): os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", dies]).returncode == 9
    assert repo.git("status", "--porcelain")
    for _ in range(2):
        put_own_tests_back(folder)
        assert repo.git("status", "--porcelain") == ""
