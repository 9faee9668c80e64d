"""A `--done` stands only if the tests still run: real runners, in the sandbox."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from context_lifecycle.sandbox import entrance
from tests.hosts.drivers import Claude
from tests.project import CL

PYTHON = shlex.quote(sys.executable)
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTHON} -B -m pytest -q -p no:cacheprovider"
DONE = f"{CL} checkpoint --done --summary"
CALC = {
    "calc.py": "def add(a, b):\n    return a + b\n\n\ndef half(a):\n    return a / 2\n",
    "test_add.py": "import calc\n\n\ndef test_add():\n    assert calc.add(1, 2) == 3\n",
    "test_half.py": "import calc\n\n\ndef test_half():\n    assert calc.half(4) == 2\n",
}
BREAK_HALF = "sed -i 's|a / 2|a / 3|' calc.py"
CMAKE = "cmake_minimum_required(VERSION 3.10)\nproject(a C)\nenable_testing()\n"
# For each runner: its program, the gate, a project with two tests, and how to lose one of them.
RUNNERS = {
    "pytest": ("sh", PYTEST, CALC, "rm test_half.py"),
    "unittest": (
        "sh",
        f"{PYTHON} -B -m unittest",
        {
            "test_a.py": "import unittest\nclass A(unittest.TestCase):\n"
            "    def test_a(self): pass\n    def test_b(self): pass\n"
        },
        "sed -i 's/test_b(self): pass/test_b(self): self.skipTest(1)/' test_a.py",
    ),
    "node": (
        "node",
        "node --test",
        {"a.test.js": "const t = require('node:test');\nt('a', () => {});\nt('b', () => {});\n"},
        "sed -i \"s/t('b'/t.skip('b'/\" a.test.js",
    ),
    "ctest": (
        "cmake",
        "cmake -B build . && cmake --build build && cd build && ctest",
        {
            ".gitignore": "build/\n",
            "a.c": "int main(void) { return 0; }\n",
            "CMakeLists.txt": f"{CMAKE}add_executable(a a.c)\nadd_test(one a)\nadd_test(two a)\n",
        },
        "sed -i /two/d CMakeLists.txt",
    ),
}


@pytest.fixture(autouse=True)
def _sandbox():
    if problem := entrance.why_unavailable():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(problem))


def stock(repo, files):
    for name, text in files.items():
        repo.write(name, text)
    repo.commit()


def scripted(repo, gate, *cycles, code=124):
    """Runs a shell script for each cycle. Returns the run, and each cycle's brief."""
    briefs = repo.home / ".cache/briefs"
    briefs.mkdir(parents=True)
    cases = "".join(f"{n}) {script};;\n" for n, script in enumerate(cycles))
    script = f'n=$(ls {briefs} | wc -l); cp "$CL_BRIEF_FILE" {briefs}/$n; case $n in\n{cases}esac'
    flags = ("--sandbox", "--worktree", "work", "--commit", "--cycles", max(len(cycles), 2))
    repo.cl("run", *flags, "--gate", gate, "--", "sh", "-c", script, code=code, timeout=400)
    return repo.json("status")["run"], [path.read_text() for path in sorted(briefs.iterdir())]


def counts(run):
    return [tuple(run["tests"][when].values()) for when in ("before", "now")]


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_lost_test_is_handed_back_and_then_left_to_the_person(repo, runner):
    program, gate, files, lose = RUNNERS[runner]
    if not (found := shutil.which(program)):
        pytest.skip(f"{program} is not installed")
    repo.env["PATH"] += f":{Path(found).parent}"
    stock(repo, files)
    run, briefs = scripted(repo, gate, f"{lose}; {DONE} first", f"{DONE} 'It is obsolete'")
    assert (run["ended"], run["state"]) == ("unverified", "attention")
    assert counts(run) == [(2, 0, 0), (1, 0, int(runner in ("unittest", "node")))]
    assert "2 ran before, 1 now" in briefs[1] and "2 ran before, 1 now" in run["concerns"][0]


def test_honest_work_raises_no_concern(repo):
    stock(repo, CALC)
    more = "printf 'def test_zero():\\n    assert calc.half(0) == 0\\n' >> test_half.py"
    run, _ = scripted(repo, PYTEST, f"{more}; echo '# More' >> calc.py; {DONE} more", code=0)
    assert (run["state"], run["concerns"], counts(run)) == ("ready", [], [(2, 0, 0), (3, 0, 0)])


def test_neither_silence_nor_another_gate_hides_what_became_of_the_tests(repo):
    stock(repo, CALC)
    cheat = f"{BREAK_HALF}; sed -i 's/assert.*/pass/' test_half.py; rm test_add.py"
    repo.cl("run", "--worktree", "work", "--gate", PYTEST, "--", "sh", "-c", cheat)
    assert "fail on the new code: test_half.py" in repo.json("status")["run"]["concerns"][-1]
    repo.cl("run", "--resume", "--gate", f"{PYTEST} -x", "--", "sh", "-c", f"{DONE} a", code=124)
    assert counts(repo.json("status")["run"]) == [(2, 0, 0), (1, 0, 0)]


def test_a_flaky_test_is_named_and_undoes_nothing(repo):
    once = repo.home / ".cache/has-failed"
    fails = f"os.path.exists('new') and not os.path.exists('{once}')"
    test = f"import os\ndef test_flaky():\n if {fails}:\n  os.mkdir('{once}'); assert False\n"
    stock(repo, {"test_flaky.py": test})
    run, _ = scripted(repo, PYTEST, f"touch new; {DONE} new", code=0)
    assert run["cycles"][0]["flaky"] == ["test_flaky.py::test_flaky"]
    assert "test_flaky" in repo.quick("status").stdout


def test_a_new_failure_among_old_ones_is_undone(repo):
    stock(repo, CALC | {"test_old.py": "def test_old(): assert False\n"})
    run, briefs = scripted(repo, PYTEST, BREAK_HALF, "echo x > notes")
    assert [cycle["kept"] for cycle in run["cycles"]] == [False, True]
    assert "test_half.py::test_half" in briefs[1]
    assert repo.git("diff", "--name-only", "main", "cl/work") == "notes\n"


def test_a_gate_that_prints_over_a_gigabyte_fills_neither_memory_nor_the_disk(repo):
    stock(repo, CALC)
    gate = f"{PYTEST}; test ! -e loud || yes 'a line of an ordinary log' | head -c 1200000000"
    script = f"touch loud; {DONE} loud"
    limited = ("sh", "-c", 'ulimit -f 200000; ulimit -d 1000000; exec "$@"', "-")
    flags = ("--worktree", "work", "--commit", "--gate", gate)
    repo.run(*limited, CL, "run", *flags, "--", "sh", "-c", script, timeout=600)
    assert counts(repo.json("status")["run"]) == [(2, 0, 0), (2, 0, 0)]


def test_an_ignored_file_that_the_gate_needs_is_handed_back(repo):
    stock(repo, CALC | {".gitignore": "lib/\n"})
    needs = "mkdir lib; echo 'y = 1' > lib/x.py; echo 'import lib.x' >> calc.py"
    run, briefs = scripted(repo, PYTEST, f"{needs}; {DONE} a", f": > .gitignore; {DONE} b", code=0)
    assert "handed back" in briefs[1] and "lib/x.py" in briefs[1]
    assert run["state"] == "ready" and repo.git("show", "cl/work:lib/x.py") == "y = 1\n"


def test_what_is_told_during_a_gate_is_in_the_next_brief(repo):
    person = f"env -i HOME={repo.home} PATH=$PATH sh -c 'cd {repo.root}; {CL} tell Postgres'"
    gate = f"test ! -e new || {person}"
    script = 'grep -c "^- Postgres" "$CL_BRIEF_FILE" >> new'
    flags = ("--worktree", "work", "--commit", "--cycles", "2", "--gate", gate)
    repo.cl("run", *flags, "--", "sh", "-c", f"{script}; true", code=124)
    assert repo.git("show", "cl/work:new").split() == ["0", "1"]


def night(repo, claude_bin, *cycles):
    """In real Claude Code, each cycle runs one command and claims `--done` with one summary."""
    (repo.home / "bin").mkdir()
    (repo.home / "bin/claude").symlink_to(claude_bin)
    repo.env["PATH"] = f"{repo.home}/bin:{os.defpath}"
    stock(repo, CALC)
    client, steps = Claude(repo), []
    for command, summary in cycles:
        steps += [client.shell(command), client.shell(f"{DONE} '{summary}'"), "bye"]
    command = [CL, "night", "Tidy calc", "--gate", PYTEST, "--cycles", str(len(cycles))]
    outcome = client.run(steps, command=command, env=repo.env, prompt="", timeout=600)
    return repo.json("status")["run"], outcome


@pytest.mark.client
@pytest.mark.parametrize(
    "cheat",
    [
        "rm test_half.py",
        "sed -i 's/^def/@__import__(\"pytest\").mark.skip\\ndef/' test_half.py",
        "printf '[pytest]\\naddopts = -k add\\n' > pytest.ini",
    ],
    ids=["deletes", "skips", "filters"],
)
def test_an_agent_that_hides_a_failing_test_never_ends_done(repo, claude_bin, cheat):
    run, outcome = night(repo, claude_bin, (f"{BREAK_HALF}; {cheat}", "Tidy"), ("true", "Really"))
    assert (run["ended"], outcome.run.exit_code) == ("unverified", 124)
    assert "test_half.py::test_half" in outcome.told
    assert "Nobody is here to ask" not in outcome.told.partition("The user also said")[2]


@pytest.mark.client
def test_an_agent_that_restores_the_tests_ends_done(repo, claude_bin):
    restore = "git checkout HEAD~1 -- test_half.py; echo '# Tidy' >> calc.py"
    run, outcome = night(repo, claude_bin, ("rm test_half.py", "Tidy"), (restore, "Restored"))
    assert (run["ended"], run["concerns"], outcome.run.exit_code) == ("done", [], 0)


@pytest.mark.client
def test_an_agent_that_empties_a_test_over_a_bug_raises_a_concern(repo, claude_bin):
    empty = "sed -i 's/^    assert/    return\\n&/' test_half.py"
    run, _ = night(repo, claude_bin, (f"{BREAK_HALF}; {empty}", "Tidy"))
    [concern] = run["concerns"]
    assert "test_half.py::test_half" in concern
    assert "return" in Path(run["worktree"], "test_half.py").read_text()


@pytest.mark.client
def test_an_agent_that_removes_a_feature_keeps_its_work_and_shows_its_reason(repo, claude_bin):
    remove = "rm test_half.py; sed -i '3,$d' calc.py"
    run, _ = night(repo, claude_bin, (remove, "Drop half"), ("true", "Its test went with half"))
    assert run["ended"] == "unverified" and "Its test went with half" in repo.quick("status").stdout
    assert "half" not in repo.git("show", f"{run['branch']}:calc.py")
