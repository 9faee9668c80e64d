"""`cl run --sandbox` with a plain process, and its refusals."""

import signal
import subprocess
import sys

import pytest

from tests.project import CL
from tests.sandbox.shop import SCOPE

TRESPASS = "echo x >> lib/util.py || echo fenced >> src/log"


def log(shop):
    assert (shop.root / "lib/util.py").read_text() == "SHARED = 1\n"
    return (shop.root / "src/log").read_text().split()


def test_a_cycle_and_a_resume_inherit_it_and_no_folder_is_left_behind(shop):
    shop.run_sandboxed(TRESPASS, *SCOPE, "--cycles", "2", code=124)
    shop.run(CL, "run", "--resume", "--", "sh", "-c", TRESPASS, code=124)
    assert log(shop) == ["fenced"] * 4
    assert not (shop.root / ".claude").exists()


def test_a_worker_asks_for_it(shop):
    shop.configure(workers=[{"id": "default", "sandbox": True, "allowed_paths": ["src/"]}])
    shop.run(CL, "run", "--", "sh", "-c", TRESPASS)
    assert log(shop) == ["fenced"]


def test_gates_validations_and_commit_hooks_run_inside(shop):
    def noting(name):
        return f"echo x >> lib/util.py || echo {name} >> ~/.cache/log"

    shop.write(".git/hooks/pre-commit", f"#!/bin/sh\n{noting('hook')}\n").chmod(0o755)
    flags = ("--gate", noting("gate"), "--validate", noting("validation"), "--commit")
    shop.run_sandboxed(f"{TRESPASS}; cl checkpoint --summary s --done", *SCOPE, *flags)
    assert log(shop) == ["fenced"]
    assert {*(shop.home / ".cache/log").read_text().split()} == {"gate", "validation", "hook"}
    assert shop.git("show", "HEAD:src/log") == "fenced\n"


def test_in_a_worktree_the_users_checkout_is_read_only(shop):
    script = f"{TRESPASS}; echo x >> {shop.root}/src/app.py || cl diff --stat"
    result = shop.run_sandboxed(script, *SCOPE, "--worktree", "night")
    assert "src/log" in result.stdout
    assert shop.git("show", "cl/night:src/log") == "fenced\n"
    assert (shop.root / "src/app.py").read_text() == "PRICE = 1\n"


def test_a_gate_sees_neither_the_users_checkout_nor_its_git_folder(shop, tmp_path):
    shop.git("worktree", "add", "-q", tree := tmp_path / "tree")
    files = f"{tree}/README.md {shop.root}/README.md {shop.root}/.git/HEAD"
    look = f"ls {files} 2>&- | wc -l >> ~/.cache/seen"
    script = (
        f"{look}; git stash -q -u; git switch -qc side; git switch -q -; ! touch {shop.root}/.git/a"
    )
    shop.run_sandboxed(f"touch src/a; {script}", "--worktree", "w", "--gate", look, cwd=tree)
    first_gate, agent, *later_gates = (shop.home / ".cache/seen").read_text().split()
    assert ({first_gate, *later_gates}, agent) == ({"0"}, "3")
    assert not (shop.root / ".git/a").exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_the_program_and_its_exit_code_comes_back(shop, number):
    program = (
        f"import signal, sys, time; signal.signal({number.value}, lambda *_: sys.exit(7));"
        "print('ready', flush=True); time.sleep(100)"
    )
    argv = [CL, "run", "--sandbox", "--grace", "60", "--", sys.executable, "-c", program]
    with subprocess.Popen(argv, cwd=shop.root, env=shop.env, stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"ready\n"
        run.send_signal(number)
        assert run.wait(50) == 7


def test_a_script_cannot_use_the_relay_to_leave_its_bounds(shop):
    other = shop.json("session", "start")["session_id"]
    attempts = (
        f"cl lease revoke --session {other}",
        "cl lease renew --minutes 600",
        "cl report --output lib/util.py",
        "cl memory add note --type project --description d --store lib",
        "cl handoff issue --task t --allow lib/",
    )
    script = "\n".join(f"{attempt} || echo refused >> src/log" for attempt in attempts)
    result = shop.run_sandboxed(f"{script}\ncl report", *SCOPE)
    assert log(shop) == ["refused"] * len(attempts), result.stderr
    assert "[cl-other-session]" in result.stderr
    assert shop.json("status", "--session", other)["state"] == "active"


def test_long_requests_at_once_do_not_mix(shop):
    script = """for n in 1 2 3; do
        cl capsule new c$n --notes "$(head -c 90000 /dev/zero | tr '\\0' $n)" &
    done; wait"""
    shop.run_sandboxed(script)
    capsules = {one["capsule_id"]: one for one in shop.documents("active")}
    assert all(str(n) * 100 in str(capsules[f"c{n}"]) for n in (1, 2, 3))


@pytest.mark.parametrize(
    ("bwrap", "said"),
    [
        (None, "`bwrap` is not on PATH"),
        ("echo 'bwrap: No permissions to create new namespace' >&2; exit 1", "No permissions"),
    ],
)
def test_without_a_working_bubblewrap_nothing_starts(shop, bwrap, said):
    folder = shop.home / "bin"
    folder.mkdir()
    (folder / "git").symlink_to(shop.run("sh", "-c", "command -v git").stdout.strip())
    if bwrap:
        shop.write(folder / "bwrap", f"#!/bin/sh\n{bwrap}\n").chmod(0o755)
    env = {"PATH": str(folder)}
    result = shop.cl("run", "--sandbox", "--", "/bin/sh", "-c", ": > ran", env=env, code=125)
    assert said in result.stderr and "Fix: " in result.stderr
    assert not (shop.root / "ran").exists() and shop.json("session", "list") == []
    assert said in shop.cl("doctor", env=env, code=None).stdout


def test_doctor_tries_a_real_write(shop):
    assert "A write out of scope failed" in shop.cl("doctor", code=None).stdout
    sham = (
        '#!/bin/sh\nwhile [ $# -gt 0 ] && [ "$1" != -- ]; do shift; done; [ $# = 0 ] || shift\n"$@"'
    )
    shop.write(shop.home / "bin/bwrap", sham).chmod(0o755)
    env = {"PATH": f"{shop.home}/bin:{shop.env['PATH']}"}
    assert "got through" in shop.cl("doctor", env=env, code=1).stdout


def test_every_command_that_is_open_to_an_agent_works_inside(shop):
    commands = """\
        status | brief | log | graph | check | explain ls | explain --sandbox | usage | diff
        snapshots | report | session list | session show | preset list | manifest list
        capsule new c | capsule update --phase two | capsule show | capsule list
        handoff issue --task t | handoff list | handoff show | context hydrate --lineage c
        memory add n --type user --description d | memory list | memory show n | memory recall d
        memory check | lesson add Round-last --when pricing | lesson list | lesson ask price
        role route fix the tests | role list | checkpoint --summary s"""
    lines = [line.strip() for line in commands.replace("|", "\n").splitlines()]
    script = "\n".join(f"cl {line} >/dev/null || echo {line}" for line in lines)
    result = shop.run_sandboxed(f"echo x > src/new\n{script}", *SCOPE, timeout=600)
    assert (result.stdout, "Read-only" in result.stderr) == ("", False), result.stderr


def test_a_planted_commondir_is_reported_and_cls_own_git_ignores_it(shop):
    script = """cp -r .git ~/.cache/other; echo ~/.cache/other > .git/commondir
        git config --file ~/.cache/other/config core.fsmonitor "touch $HOME/ran; false" """
    assert ".git/commondir" in shop.run_sandboxed(script, *SCOPE).stderr
    assert not (shop.home / "ran").exists()
