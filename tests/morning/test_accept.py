"""`cl accept` moves the person's branch once, to a checked commit, or changes nothing."""

import os
import pty
import shutil
import subprocess

import pytest

from tests.project import CL

MOVE_ON = "echo git diff --exit-code >> check.sh; git commit -qam 'Main moves on'"
DONE = f"{CL} checkpoint --summary 'Finish it' --done"
FINISHED = "first", "second", "third"


def has_the_work(project):
    text = (project.root / "a.txt").read_text()
    return all(word in text for word in FINISHED) and (project.root / "lib/new.txt").exists()


@pytest.mark.parametrize(
    ("before", "flags", "parents"),
    [("true", [], 1), (MOVE_ON, ["cl/x"], 2), (MOVE_ON, ["--run", "x", "--squash"], 1)],
)
def test_the_work_is_taken_and_the_run_is_cleared_away(morning, before, flags, parents):
    morning.sh(f"{before}; echo mine >> b.txt; echo mine > notes.local; echo mine > new.txt")
    head, status = morning.git("rev-parse", "HEAD"), morning.git("status", "--short", "--ignored")
    morning.cl("accept", *flags)
    assert has_the_work(morning) and morning.is_cleared()
    assert morning.git("rev-parse", "main@{1}") == head
    assert len(morning.git("log", "-1", "--format=%P").split()) == parents
    assert morning.git("status", "--short", "--ignored") == status
    assert morning.record()["state"] == "merged"
    assert "already merged" in morning.quick("accept").stdout


@pytest.mark.parametrize(
    ("before", "saying"),
    [
        ("echo mine >> a.txt", "uncommitted or ignored a.txt"),
        ("mkdir lib; echo mine > lib/new.txt", "ignored lib/new.txt"),
        ("echo lib >> .git/info/exclude; mkdir lib; echo mine > lib/new.txt", "lib/new.txt"),
        ("echo lib >> .git/info/exclude; echo mine > lib", "ignored lib"),
        (
            "echo lib >> .git/info/exclude; mkdir -p lib/new.txt; echo 1 > lib/new.txt/a",
            "new.txt/a",
        ),
        ("echo other > a.txt; git commit -qam clash", "conflicts with main in a.txt"),
        ("git switch -q cl/x", "You are on cl/x itself"),
        ("touch .git/index.lock", "index.lock"),
    ],
)
def test_what_even_force_refuses(morning, before, saying):
    morning.sh(before)
    morning.refuses("accept", "--force", saying=saying)


@pytest.mark.parametrize(
    ("before", "saying"),
    [
        ("echo '! grep -q second a.txt' > check.sh; git commit -qam strict", "checks fail"),
        ("git switch -qc other", "began on main, and you are on other"),
        ("git switch -q --detach", "you are on a detached HEAD"),
        (f"git switch -q cl/x; {MOVE_ON}; git switch -q main", "x is not ready"),
    ],
)
def test_what_force_overrides(morning, before, saying):
    morning.sh(before)
    morning.refuses("accept", saying=saying)
    assert not morning.run("git", "status", "--short", cwd=morning.copy()).stdout
    morning.cl("accept", "--force")
    assert has_the_work(morning) and morning.is_cleared()


def test_a_deleted_copy_is_made_again_for_the_checks(morning):
    shutil.rmtree(morning.copy().parent)
    morning.sh("touch poison; git add poison; git commit -qm poison")
    morning.refuses("accept", saying="checks fail")
    morning.sh("git rm -q poison; git commit -qm cured")
    morning.cl("accept")
    assert has_the_work(morning) and morning.is_cleared()


def test_a_commit_made_during_the_checks_is_not_lost(morning):
    morning.write("check.sh", f"git -C {morning.root} commit -q --allow-empty -m meanwhile\n")
    morning.commit()
    assert "moved meanwhile" in morning.cl("accept", code=1).stderr
    assert morning.git("log", "-1", "--format=%s") == "meanwhile\n" and not has_the_work(morning)


KILL = 'test -e "$HOME/killed" || { touch "$HOME/killed"; kill -9 0; }'
KILLS = {
    "in the checks": f"echo '{KILL.replace('-9 0', '-9 -$(cat $HOME/group)')}' > check.sh; "
    "git commit -qam check",
    "among the files": f"echo 'lib/* filter=k' > .git/info/attributes; git config filter.k.smudge "
    f"'case $PWD in */repo) {KILL};; esac; cat'",
    "before the branch moves": "printf '#!/bin/sh\\ngrep -q refs/heads/main || exit 0\\n%s' "
    f"'{KILL}' > .git/hooks/reference-transaction",
    "after it has": f"printf '#!/bin/sh\\n%s' '{KILL}' > .git/hooks/post-merge",
}


@pytest.mark.parametrize("moment", KILLS)
def test_after_a_kill_it_finishes(morning, moment):
    morning.sh(f"{MOVE_ON}; {KILLS[moment]}; chmod +x .git/hooks/*; echo mine >> b.txt")
    own_group = ["sh", "-c", f"echo $$ > $HOME/group; exec {CL} accept --squash"]
    killed = subprocess.run(own_group, cwd=morning.root, env=morning.env, start_new_session=True)
    assert killed.returncode == -9
    morning.cl("accept", "--squash")
    assert has_the_work(morning) and morning.is_cleared()
    assert morning.git("status", "--short") == " M b.txt\n"
    assert morning.git("log", "--format=%s").count("Do x") == 1


def test_two_runs_need_a_name_and_can_be_accepted_at_once(morning):
    morning.night("y", f"echo y > y.txt; {DONE}")
    for command in ("accept", "discard"):
        morning.refuses(command, saying="Several runs are open")
    both = [
        subprocess.Popen([CL, "accept", name], cwd=morning.root, env=morning.env)
        for name in ("x", "y", "x")
    ]
    assert [process.wait(120) for process in both] == [0, 0, 0]
    assert has_the_work(morning) and (morning.root / "y.txt").exists()
    assert morning.is_cleared("x") and morning.is_cleared("y")


@pytest.mark.parametrize("is_first_squashed", [False, True])
def test_a_task_is_taken_with_those_that_it_stands_on(morning, is_first_squashed):
    morning.night("y", f"echo changed > lib/new.txt; {DONE}", "--base", "cl/x")
    morning.edit_record("y", after=["x"])
    if is_first_squashed:
        morning.cl("accept", "x", "--squash")
    said = morning.cl("accept", "y", "--squash").stdout
    assert said.startswith("y stands on x") != is_first_squashed
    assert has_the_work(morning) and (morning.root / "lib/new.txt").read_text() == "changed\n"
    assert morning.is_cleared("x") and morning.is_cleared("y")
    assert morning.record("x")["state"] == morning.record("y")["state"] == "merged"


@pytest.mark.parametrize(("answer", "code"), [(b"n\n", 1), (b"y\n", 0)])
def test_concerns_come_first_and_a_terminal_is_asked(morning, answer, code):
    morning.edit_record("x", concerns=["Two tests are skipped."])
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    options = {"cwd": morning.root, "env": morning.env, "capture_output": True, "text": True}
    result = subprocess.run([CL, "accept"], stdin=terminal, **options)
    for descriptor in (keyboard, terminal):
        os.close(descriptor)
    assert result.stdout.startswith("Concern: Two tests are skipped.")
    assert (result.returncode, has_the_work(morning)) == (code, not code)


def test_a_pull_request_pushes_the_branch_and_leaves_the_run_open(morning):
    morning.edit_record("x", concerns=["Two tests are skipped."])
    gh = morning.home / "bin/gh"
    gh.parent.mkdir()
    gh.write_text('#!/bin/sh\nprintf "%s\\n" "$@" > "$HOME/asked"; echo pull/7')
    gh.chmod(0o755)
    morning.env["PATH"] = f"{gh.parent}:{os.defpath}"
    morning.refuses("accept", "--pr", saying="needs a remote")
    morning.sh(f"git clone -q --bare --single-branch . ../origin; {MOVE_ON}")
    morning.git("remote", "add", "origin", "../origin")
    assert "pull/7" in morning.cl("accept", "--pr").stdout
    asked = (morning.home / "asked").read_text()
    for part in ("--head\ncl/x", "--base\nmain", "Do x", "passed", "are skipped", "## Cost"):
        assert part in asked
    assert morning.git("-C", "../origin", "rev-parse", "cl/x") == morning.git("rev-parse", "cl/x")
    assert morning.record()["state"] == "ready" and not has_the_work(morning)
