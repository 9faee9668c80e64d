"""A program with no hooks under `cl run`."""

import os
import pty
import re
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.project import CL

WAITS = 'echo $$ > "$HOME/pid"; echo ready; sleep 300; echo late'


def is_gone(project, name="pid"):
    try:
        return psutil.Process(int((project.home / name).read_text())).status() == "zombie"
    except psutil.NoSuchProcess:
        return True


def started(project, *args, **options):
    """`cl run` in the background, once its program has printed a line."""
    process = subprocess.Popen(
        [CL, "run", *args],
        cwd=project.root,
        env=project.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **options,
    )
    assert process.stdout.readline() == "ready\n"
    return process


def test_expiry_ends_every_descendant_and_no_other_process(repo):
    daemon = (
        "import os, time\n"
        "if os.fork(): os._exit(0)\n"
        "os.setsid()\n"
        "if os.fork(): os._exit(0)\n"
        "open(os.environ['HOME'] + '/daemon', 'w').write(str(os.getpid()))\n"
        "os.execve('/bin/sleep', ['sleep', '300'], {})"
    )
    script = 'trap "" TERM; "$0" -c "$1"; sleep 300 & echo $! > "$HOME/pid"; wait'
    run = (CL, "run", "--minutes", "0.02", "--grace", "1", "--", "sh", "-c", script)
    # The `exec` makes the shell's own job a child of `cl`, which did not start it.
    outer = 'sleep 300 >/dev/null 2>&1 & echo $! > "$HOME/stranger"; exec "$@"'
    result = repo.run("sh", "-c", outer, "-", *run, sys.executable, daemon, code=124)
    try:
        assert not is_gone(repo, "stranger")
    finally:
        os.kill(int((repo.home / "stranger").read_text()), signal.SIGKILL)
    assert is_gone(repo) and is_gone(repo, "daemon")
    assert "2,000 tool calls and 50 subagents do not apply" in result.stderr
    assert len(repo.documents("checkpoints")) == 1
    assert re.search(r"(?s)Failures.*expired", repo.quick("brief").stdout, re.IGNORECASE)


def test_streams_code_and_brief_pass_through_and_the_work_resumes(repo):
    script = 'cat; cat "$1" >&2; test "$1" = "$CL_BRIEF_FILE" && touch half; sleep 300 & exit 7'
    command = ("sh", "-c", script, "-", "{brief}")
    first = repo.cl("run", "--task", "mend the parser", "--", *command, stdin="in", code=7)
    assert first.stdout == "in"
    assert "Task: mend the parser" in first.stderr
    assert "left running: 1 process" in first.stderr
    second = repo.cl("run", "--resume", "cat", "{brief}")
    assert "mend the parser" in second.stdout
    assert "Files changed: half" in second.stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_program_and_leaves_a_checkpoint(repo, number):
    process = started(repo, "--cycles", "3", "--", "sh", "-c", WAITS)
    process.send_signal(number)
    _, said = process.communicate(timeout=60)
    assert process.returncode == 128 + number
    assert f"interrupted by {number.name}" in said and "Cycle 2" not in said
    assert is_gone(repo)
    assert len(repo.documents("checkpoints")) == 1


def test_the_terminal_is_the_programs_and_ctrl_c_arrives_once(repo):
    program = (
        "import os, signal, sys, time\n"
        "seen = []\n"
        "signal.signal(signal.SIGINT, lambda *_: seen.append(1))\n"
        "print('ready', os.tcgetpgrp(0) == os.getpgrp(), flush=True)\n"
        "while not seen: time.sleep(0.01)\n"
        "time.sleep(0.6)\n"
        "sys.exit(40 + len(seen))"
    )
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [CL, "run", "--", sys.executable, "-c", program],
        cwd=repo.root,
        env=repo.env,
        preexec_fn=lambda: os.login_tty(theirs),
    )
    shown = b""
    while b"ready True" not in shown:
        shown += os.read(ours, 1000)
        assert b"False" not in shown and b"Fix:" not in shown and b"Error" not in shown
    os.write(ours, b"\x03")
    assert process.wait(60) == 41
    assert len(repo.documents("checkpoints")) == 1
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_killing_cl_ends_all_that_it_started_and_the_session_resumes(repo, kill):
    repo.write("agent.sh", f'trap "" TERM; {WAITS}')
    detach = "import os; os.setsid(); os.execvp('sh', ['sh', 'agent.sh'])"
    process = started(repo, "--", "sh", "-c", '"$0" -c "$1"; echo end', sys.executable, detach)
    kill(process.pid, signal.SIGKILL)
    process.communicate(timeout=60)  # the program holds these pipes open until it ends
    assert "resumed from" in repo.cl("run", "--resume", "cat", "{brief}").stdout
    assert is_gone(repo)


def test_what_the_person_edits_after_a_kill_is_not_the_runs(repo):
    process = started(repo, "--", "sh", "-c", f"touch half; {WAITS}")
    process.kill()
    process.communicate(timeout=60)
    time.sleep(0.05)  # a file's time is coarse
    repo.write("README.md", "the next morning\n")
    assert repo.json("undo")["restored"] == ["half"]


def test_a_running_session_is_not_taken_and_a_revocation_ends_the_loop(repo):
    process = started(repo, "--cycles", "3", "--grace", "0", "--", "sh", "-c", WAITS)
    session = repo.json("status")["session_id"]
    taken = repo.cl("run", "--resume", "true", env={"CL_SESSION_ID": session}, code=125)
    assert "is at work" in taken.stderr
    repo.cl("lease", "revoke")
    assert "Its lease was revoked" in process.communicate(timeout=60)[1]
    assert [cycle["ended"] for cycle in repo.json("status")["run"]["cycles"]] == ["revoked"]
    assert process.returncode == 124


@pytest.mark.parametrize("minutes", ["0.03", "0.00001"], ids=["running", "already over"])
def test_breaking_the_handoff_does_not_lift_the_deadline(repo, minutes):
    script = "f=$(ls .context/sessions/*/handoffs/*); : > $f; sleep 0.5; echo [ > $f; sleep 20"
    repo.cl("run", "--minutes", minutes, "--grace", "0", "--", "sh", "-c", script, code=124)


def test_a_script_hears_term_before_it_sees_its_command_die(repo):
    script = 'trap "echo stopped; exit" TERM; for n in 1 2; do echo $n; (sleep 300; true); done'
    result = repo.cl("run", "--minutes", "0.02", "--grace", "0", "sh", "-c", script, code=124)
    assert result.stdout.split() == ["1", "stopped"]


def test_a_renewal_during_the_grace_saves_the_program(repo):
    script = 'sleep 0.7; "$0" lease renew --minutes 5'
    repo.cl("run", "--minutes", "0.01", "--grace", "60", "--", "sh", "-c", script, CL)


def test_scope_is_checked_afterwards_in_the_checkout_where_it_ran(repo):
    repo.git("worktree", "add", "-q", "../tree")
    tree = repo.root.parent / "tree"
    (tree / "earlier.txt").touch()
    script = "echo x >> src/app.py; echo x >> README.md; git commit -qam edit"
    result = repo.cl("run", "--allow", "src/", "--", "sh", "-c", script, cwd=tree)
    assert "Changed out of scope, and not reverted: README.md\n" in result.stderr
    assert repo.documents("checkpoints")[0]["observed"]["out_of_scope"] == ["README.md"]


@pytest.mark.parametrize(
    ("args", "said"),
    [
        ("-- no-such-program", "no-such-program was not found"),
        ("-- ./README.md", "chmod +x"),
        ("--minutes 1", "no command"),
        ("--minutes 0 -- true", "ambiguous"),
        ("--tool-calls 2000 --tokens 5 -- true", "cannot enforce --tool-calls, --tokens"),
        ("--resume -- true", "no unfinished session"),
    ],
)
def test_a_refusal_is_125_and_leaves_nothing(repo, args, said):
    assert said in repo.cl("run", *args.split(), code=125).stderr
    assert not (repo.root / ".context").exists()


def test_a_limit_that_someone_configured_is_not_taken_for_a_backstop(repo):
    config = "default_worker: w\nworkers: [{id: w, max_tool_calls: 20, allowed_tools: [Read]}]"
    repo.write(".context/config.yaml", config)
    assert "max_tool_calls, allowed_tools" in repo.cl("run", "true", code=125).stderr
