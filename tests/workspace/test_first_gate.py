"""A run starts only if its gate can judge the work."""

import pytest

from context_lifecycle.sandbox.commands import in_overlay
from context_lifecycle.testing.commands import no_gate_remark


@pytest.fixture
def overlay(person):
    if not in_overlay(str(person.root), ["true"], "/", person.env, network=True):
        pytest.skip("an overlay needs bubblewrap 0.11, which Ubuntu 24.04 lacks")


def start(person, gate, *flags, code):
    """Returns what `cl` says. A refusal must leave no branch, no copy and no trace."""
    before = person.state()
    argv = ("run", "--worktree", "job", "--gate", gate, *flags, "--", "touch", "started")
    said = person.cl(*argv, code=code).stderr
    assert person.state() == before
    assert bool(list(person.home.rglob("started"))) == (code != 125)
    return said


@pytest.mark.parametrize("gate", ["no-such-runner -q", "./README.md"])
def test_a_gate_that_cannot_start_is_refused(person, gate):
    assert "was not found, or cannot start" in start(person, gate, code=125)
    start(person, "true", code=0)


def test_a_gate_that_times_out_is_refused(person):
    person.write(".context/config.yaml", "loop: {validation_timeout_seconds: 1}\n")
    person.cl("run", "--", "true")
    person.write(".git/info/exclude", ".context/")
    said = person.cl("run", "--worktree", "a", "--gate", "sleep 60", "--", "true", code=125).stderr
    assert "timed out after 1 second" in said


@pytest.mark.parametrize(
    ("gate", "flags", "words"),
    [
        ("touch made; cat .env.test", [], ["only in the working copy", ".env.test", "include"]),
        ("grep -q edit README.md", [], ["only in the working copy", "README.md"]),
        ("cat {root}/README.md", ["--sandbox"], ["uses your checkout"]),
        ('test -n "$SHOP_TOKEN"', ["--sandbox"], ["only in the sandbox", "--pass-env SHOP_TOKEN"]),
    ],
)
def test_a_gate_that_fails_only_here_is_refused_with_the_cause(person, overlay, gate, flags, words):
    person.sh("echo '.env*' > .gitignore; git add -A; git commit -qm ignore")
    person.sh("touch .env.test; echo edit >> README.md")
    person.env["SHOP_TOKEN"] = "a-dummy-value"
    said = start(person, gate.format(root=person.root), *flags, code=125).partition("The gate ")[2]
    assert [word for word in words if word not in said.rpartition("\ncl: ")[2]] == []


def test_what_the_refusal_advises_lets_the_run_start(person, overlay):
    person.sh("echo '.env*' > .gitignore; git add -A; git commit -qm ignore; touch .env.test")
    start(person, "cat .env.test", code=125)
    person.write(".worktreeinclude", ".env.test\n")
    assert "not hidden" in start(person, "cat .env.test", code=0)


def test_a_gate_that_truly_fails_goes_on(person, overlay):
    assert "could not be tried" not in start(person, "touch made; false", code=0)


def test_a_run_from_another_base_says_that_it_cannot_compare(person):
    person.sh("touch later; git add -A; git commit -qm later")
    assert "could not be tried" in start(person, "ls later", "--base", "HEAD^", code=0)


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({"package.json": '{"scripts": {"test": "jest"}}', "pnpm-lock.yaml": ""}, "'pnpm test'"),
        ({"package.json": '{"scripts": {"test": "echo no test"}}'}, "with the command"),
        ({"pyproject.toml": "[tool.pytest]", "uv.lock": ""}, "'uv run pytest'"),
        ({"setup.py": "", "Makefile": "all:\ntest: all\n"}, "'make test'"),
        ({"Cargo.toml": ""}, "'cargo test'"),
    ],
)
def test_with_no_gate_the_projects_own_command_is_suggested(person, files, advice):
    for name, text in files.items():
        person.write(name, text)
    assert f"--gate {advice}" in no_gate_remark(str(person.root))


def test_a_run_with_no_gate_says_so(person):
    said = person.cl("run", "--worktree", "job", "--", "true").stderr
    assert "nothing will be checked" in said
