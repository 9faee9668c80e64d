"""A run that is killed or interrupted at any step loses no work, and reports nothing untrue.

Every call of Git, the gate, the commit hook and the agent is a step at which the test can strike.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from tests.changes.agent import tree
from tests.project import CL, Project
from tests.running.nights import install_client
from tests.running.test_checks import column
from tests.running.test_loop import run_of

GATE = "step gate; test ! -e src/bad"
DONE = f'{CL} checkpoint --summary "finished" --done'
STEP = """#!/bin/sh
echo "$1" >> "$HOME/steps"
read -r kind nth < "$HOME/strike" || exit 0
[ "$(grep -c "$kind" "$HOME/steps")" = "$nth" ] || exit 0
: > "$HOME/strike"; : > "$HOME/reached"
while [ -e "$HOME/reached" ]; do sleep 0.05; done
"""


class Stage(Project):
    def set_up(self):
        self.git("init", "-q", "-b", "main")
        self.write("src/app.py", "print('app')\n")
        self.commit("first")
        self.write("src/app.py", "stashed\n")
        self.git("stash", "-q")
        self.write("notes", "the person's\n")
        self.write(".git/hooks/pre-commit", "#!/bin/sh\nstep hook\n").chmod(0o755)
        git = f'#!/bin/sh\nstep git </dev/null\nexec {shutil.which("git")} "$@"\n'
        for name, script in (("step", STEP), ("git", git)):
            self.write(self.home / "bin" / name, script).chmod(0o755)
        self.striking = {"PATH": f"{self.home}/bin:{os.defpath}"}
        return self

    def work(self, flags, script, strike=None, number=signal.SIGKILL):
        """Runs `cl run`, and signals it at the nth step of a kind. Returns its code and words."""
        home = self.home
        (home / "steps").write_text("")
        (home / "strike").write_text("{} {}\n".format(*strike) if strike else "")
        argv = [CL, "run", "--grace", "0", *flags, "--", "sh", "-c", f"{script}"]
        with tempfile.TemporaryFile("w+") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = psutil.Popen(argv, cwd=self.root, env=self.env | self.striking, **streams)
            while process.poll() is None and not (home / "reached").exists():
                time.sleep(0.02)
            if process.poll() is None:
                others = process.children(recursive=True) if number == signal.SIGKILL else []
                for each in (process, *others):
                    with contextlib.suppress(psutil.NoSuchProcess):
                        each.send_signal(number)
                if strike[0] in ("git", "."):  # `cl` lets Git finish
                    (home / "reached").unlink()
            code = process.wait(200)
            (home / "reached").unlink(missing_ok=True)
            output.seek(0)
            said = output.read()
        assert "bug in cl" not in said and (number == signal.SIGINT or "Traceback" not in said), (
            said
        )
        return code, said

    def on(self, branch):
        listed = self.run("git", "ls-tree", "-r", "--name-only", branch, code=None).stdout
        return set(listed.split()) - {"src/app.py"}

    def persons_own(self):
        refs = [
            line for line in self.git("for-each-ref").splitlines() if "refs/heads/cl/" not in line
        ]
        state = [
            self.git(*words.split()) for words in ("status --short", "stash list", "config -l")
        ]
        return tree(self.root), refs, state


@pytest.fixture
def stage(tmp_path):
    return Stage(tmp_path).set_up()


IN_A_COPY = ["--worktree", "w", "--gate", GATE]
in_both_places = pytest.mark.parametrize(
    ("flags", "branch"), [(IN_A_COPY, "cl/w"), (["--commit", "--gate", GATE], "main")]
)


def test_a_kill_in_the_first_gate_loses_neither_the_copy_nor_the_gate(stage):
    before = stage.persons_own()
    stage.work(IN_A_COPY, "true", ("gate", 1))
    stage.work(["--resume"], "touch src/bad")
    run = run_of(stage)
    assert (run["branch"], column(run, "number"), column(run, "kept")) == ("cl/w", [1], [False])
    assert stage.persons_own() == before


@pytest.mark.parametrize(
    "breaks",
    [
        "touch src/bad",
        "touch src/bad; git add -A; git commit -qm mine",
        "git switch -qc side; touch src/bad; git add -A; git commit -qm mine; git switch -q -; "
        "git merge -q side",
    ],
)
def test_interruptions_leave_nothing_broken_at_the_tip(stage, breaks):
    stage.work(IN_A_COPY, f"{breaks}; step agent", ("agent", 1), signal.SIGINT)
    assert stage.on("cl/w") == set()
    stage.work(["--resume"], "true", ("gate", 1), signal.SIGINT)
    stage.work(["--resume"], "touch more")
    assert (stage.on("cl/w"), column(run_of(stage), "kept")) == (set(), [False, False])


@in_both_places
def test_a_broken_commit_is_mended_at_the_tip_too(stage, flags, branch):
    script = f"touch src/bad good; git add src good; git commit -qm mine; rm src/bad; {DONE}"
    assert stage.work(flags, script)[0] == 0
    assert stage.on(branch) == {"good"}


@in_both_places
@pytest.mark.parametrize("strike", ["agent", "hook"])
@pytest.mark.parametrize("again", ["the same command", "--resume"])
def test_what_a_killed_cycle_left_is_committed(stage, flags, branch, strike, again):
    script = f"[ -e good ] && exec {DONE}; echo x > good; step agent"
    stage.work(flags, script, (strike, 1))
    code, said = stage.work(["--resume"] if again == "--resume" else flags, script)
    assert (code, stage.on(branch)) == (0, {"good"}), said
    assert column(run_of(stage), "number") == [1, 2]
    assert stage.git("status", "--short", ":!.context") == "?? notes\n"


def test_a_claim_whose_gate_was_interrupted_is_checked_by_the_resume(stage):
    stage.work(IN_A_COPY, f"touch good; {DONE}", ("gate", 2), signal.SIGINT)
    assert (run_of(stage)["state"], stage.on("cl/w")) == ("attention", set())
    code, said = stage.work(["--resume"], "touch src/bad")
    assert (code, run_of(stage)["state"], stage.on("cl/w")) == (0, "ready", {"good"}), said
    assert column(run_of(stage), "ended") == ["done"]


def test_a_claim_does_not_outlast_the_copy_that_held_its_work(stage):
    stage.work(IN_A_COPY, f"touch good; {DONE}; step agent", ("agent", 1))
    shutil.rmtree(Path(run_of(stage)["worktree"]).parent)
    stage.work(["--resume"], "true")
    assert run_of(stage)["ended"] == "exited"


def test_a_copy_that_takes_no_more_is_not_said_to_have_passed(stage):
    code, said = stage.work(IN_A_COPY, "touch src/bad; rm -r .git/cl; touch .git/cl")
    assert code == 125 and "Cycle 1 is not checked" in said and "no change" not in said


def test_a_state_folder_that_takes_no_more_leaves_nothing_broken(stage):
    record = '"$HOME"/.local/state/cl/runs/*/w/run.json'
    refuse = f'r=$(echo {record}); mv "$r" "$HOME/record"; mkdir "$r"'
    assert stage.work(IN_A_COPY, f"touch src/bad; {refuse}")[0] == 125
    stage.run("sh", "-ec", f'r=$(echo {record}); rmdir "$r"; mv "$HOME/record" "$r"')
    stage.work(["--resume"], "touch more")
    assert (stage.on("cl/w"), column(run_of(stage), "kept")) == (set(), [False, False])


def test_a_refused_resume_loses_neither_the_copy_nor_the_gate(stage):
    before = stage.persons_own()
    stage.work(IN_A_COPY, "true", ("gate", 1))
    assert stage.work(["--resume", "--gate", "no-such-gate"], "true")[0] == 125
    stage.work(["--resume"], "touch src/bad")
    assert (column(run_of(stage), "kept"), stage.persons_own()) == ([False], before)


def test_a_cut_off_cycle_answers_only_for_its_own_gate_and_task(stage):
    stage.work([*IN_A_COPY, "--task", "one"], f"touch good; {DONE}; step agent", ("agent", 1))
    for flags in (["--gate", "no-such-gate"], ["--worktree", "other"]):
        assert stage.work(["--resume", *flags], "touch refused")[0] == 125
    stage.work(["--worktree", "w", "--task", "two", "--gate", "test -e later"], "touch more")
    assert (run_of(stage)["ended"], stage.on("cl/w")) == ("exited", {"good", "more"})


def test_a_resume_keeps_what_the_person_did_and_is_not_fooled_by_a_flaky_gate(stage):
    stage.work(["--worktree", "w", "--gate", f'! rm "$HOME/flake" && {GATE}'], "touch one")
    stage.run("sh", "-ec", "git switch -q cl/w; touch fix; git add fix")
    stage.run("sh", "-ec", 'git commit -qnm fix; git switch -q main; touch "$HOME/flake"')
    Path(run_of(stage)["worktree"], "edit").touch()
    stage.work(["--resume"], "touch src/bad")
    code, said = stage.work(["--resume"], DONE)
    assert (code, stage.on("cl/w")) == (0, {"one", "fix", "edit"}), said


def test_a_run_that_is_started_inside_a_copy_checks_that_copy(stage):
    stage.work(IN_A_COPY, "true")
    copy = Path(run_of(stage)["worktree"])
    script = f"touch src/bad; {DONE}"
    stage.cl("run", "--gate", "test ! -e src/bad", "--", "sh", "-c", script, cwd=copy, code=124)
    assert not (copy / "src/bad").exists()


def test_what_a_killed_reviewer_wrote_is_not_kept(stage):
    install_client(stage)
    stage.striking["PATH"] = stage.env["PATH"]
    review = "[ -e $HOME/again ] || { touch stray $HOME/again; step review; }; finish it"
    flags = [*IN_A_COPY, "--review", "claude", "--task", f"DO {review} END"]
    stage.work(flags, f"touch good; {DONE}", ("review", 1))
    code, said = stage.work(["--resume"], "true")
    assert (code, stage.on("cl/w")) == (0, {"good"}), said


@pytest.mark.parametrize(
    ("flags", "gate", "script"),
    [
        (["--worktree", "w"], "! grep bad new && { ! [ -e new ] || echo bad > new; }", "touch new"),
        (["--commit"], "! [ -e new ] || grep more notes", "touch new; echo more >> notes"),
    ],
    ids=["the gate edits what it has tested", "a file that it needs is the person's too"],
)
def test_a_commit_that_is_not_what_passed_is_not_done(stage, flags, gate, script):
    code, said = stage.work([*flags, "--gate", gate], f"{script}; {DONE}")
    assert (code, run_of(stage)["ended"]) == (124, "unverified"), said


def test_an_ignored_file_that_breaks_the_gate_is_undone(stage):
    stage.write(".git/info/exclude", "bad\n")
    stage.work(IN_A_COPY, "touch src/bad")
    run = run_of(stage)
    assert (column(run, "kept"), run["now"]["gate"]) == ([False], "passed")


def test_stale_bytecode_passes_no_gate(stage):
    stage.write("value.py", "V = 1\n")
    stage.run("sh", "-ec", "git add value.py; git commit -qnm value")
    gate = f"{sys.executable} -c 'import value; assert value.V == 1'"
    within_a_second = "echo 'V = 2' > new; touch -r value.py new; mv new value.py"
    stage.work(["--worktree", "w", "--gate", gate], f"{within_a_second}; {DONE}")
    assert column(run_of(stage), "kept") == [False]


ACTS = {
    "good": "echo x > {name}",
    "commits": "echo x > {name}; git add -A; git commit -qm mine",
    "breaks": "echo x > {name}; touch src/bad",
    "commits a break": "echo x > {name}; touch src/bad; git add -A; git commit -qm mine",
    "mends": "echo x > {name}; rm -f src/bad",
    "claims": "echo x > {name}; " + DONE,
}
STRIKES = st.one_of(
    st.tuples(st.just("git"), st.integers(1, 160)),
    st.tuples(st.sampled_from(["agent", "hook"]), st.just(1)),
    st.tuples(st.just("gate"), st.integers(1, 4)),
)


class Night(RuleBasedStateMachine):
    @initialize()
    def begin(self):
        self.folder = tempfile.TemporaryDirectory()
        self.stage = Stage(self.folder.name).set_up()
        self.before, self.launches = self.stage.persons_own(), 0

    @rule(
        act=st.sampled_from(list(ACTS)),
        strike=STRIKES,
        number=st.sampled_from([signal.SIGKILL, signal.SIGINT]),
        resumes=st.booleans(),
    )
    def work(self, act, strike, number, resumes):
        self.launches += 1
        name = f"work{self.launches}"
        script = f'{ACTS[act].format(name=name)} && echo {name} >> "$HOME/written"; step agent'
        flags = ["--resume"] if resumes and self.record() else IN_A_COPY
        self.stage.work(flags, script, strike, number)

    def record(self):
        return self.stage.json("status", "--all")["runs"] and run_of(self.stage)

    @invariant()
    def the_promises_hold(self):
        stage, run = self.stage, self.record()
        assert stage.persons_own() == self.before
        assert "src/bad" not in stage.on("cl/w")
        written = Path(stage.home, "written")
        written = set(written.read_text().split()) if written.exists() else set()
        if not written:
            return
        copy = Path(run["worktree"])
        saved = stage.git("-C", copy, "log", "--all", "--format=", "--name-only").split()
        assert written <= {*saved, *(file.name for file in copy.iterdir())}
        assert column(run, "number") == list(range(1, len(run["cycles"]) + 1))
        assert (run["state"] == "ready") == (run["ended"] == "done")
        if run["state"] == "ready":
            assert {file.name for file in copy.glob("work*")} == stage.on("cl/w")

    def teardown(self):
        if getattr(self, "launches", 0):
            code, said = self.stage.work(IN_A_COPY, f"rm -f src/bad; {DONE}")
            assert (code, run_of(self.stage)["state"]) == (0, "ready"), said
            self.the_promises_hold()
        if hasattr(self, "folder"):
            self.folder.cleanup()


TestNight = Night.TestCase
TestNight.settings = settings(
    max_examples=int(os.environ.get("CL_TEST_EXAMPLES", "8")),
    stateful_step_count=5,
    suppress_health_check=list(HealthCheck),
    phases=["generate"],
)
