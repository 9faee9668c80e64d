"""Scope and the guards, through the installed hook."""

from pathlib import Path

import pytest

from tests.guard_cases import make_files, shared_cases
from tests.host import Host

LEASES = {
    "open": (),
    "repo": ("--allow=.",),
    "scoped": ("--allow=src/", "--allow=tests/", "--forbid=infra/", "--forbid=src/vendor/"),
    "readonly": ("--read-only",),
}


@pytest.mark.parametrize("profile", LEASES)
def test_the_shared_cases(project, host, profile):
    make_files(project.root)
    project.start(*LEASES[profile])
    wrong = []
    for case in (c for c in shared_cases(project.root) if c["profile"] == profile):
        heard = host.call(case["tool"], case["input"])
        if heard.allowed != (case["expect"] == "allow"):
            wrong.append((case["id"], heard.reason))
        if not heard.allowed:
            assert host.read("src/app.py").allowed  # or twenty denials would end the lease
    assert wrong == []


def test_every_tool_that_names_a_path_or_runs_a_command(project, host):
    project.write("infra/a.ipynb")
    project.start("--forbid", "infra/")
    calls = {
        "Monitor": {"command": "tail -f infra/a.ipynb"},
        "NotebookEdit": {"notebook_path": f"{project.root}/src/../infra/a.ipynb"},
        "Grep": {"pattern": "x", "path": "infra"},
        "mcp__files__write_file": {"path": "infra/b", "content": ""},
        "apply_patch": {
            "command": "*** Begin Patch\n*** Delete File: infra/a.ipynb\n*** End Patch"
        },
    }
    assert [t for t in calls if "[forbidden-path]" not in host.call(t, calls[t]).reason] == []
    assert host.call("Glob", {"pattern": "infra/*"}).allowed


def test_codex_gets_only_keys_that_it_accepts(project):
    codex = Host(project, "codex")
    project.start()
    project.quick("session", "end", "--no-archive")
    answer = codex.bash("ls").raw
    assert set(answer) == {"hookSpecificOutput", "systemMessage"}
    keys = {"hookEventName", "permissionDecision", "permissionDecisionReason"}
    assert set(answer["hookSpecificOutput"]) == keys


def test_changes_out_of_scope_are_found_afterwards_and_told_once(project, host):
    project.write("README.md", "dirty before the session\n")
    project.start("--allow", "src/")

    def run_opaque(*changed):
        assert host.bash("./generate").allowed
        for name in changed:
            project.write(name, "generated\n")
        return host.finish().context

    assert run_opaque("src/new.py") == ""
    assert "scope: docs/new.md." in run_opaque("docs/new.md")
    assert run_opaque() == ""
    assert "scope: README.md." in run_opaque("README.md")
    project.quick("checkpoint", "--summary", "generated")
    strays = project.documents("checkpoints")[0]["observed"]["out_of_scope"]
    assert strays == ["README.md", "docs/new.md"]
    assert (project.root / "docs/new.md").exists()


def test_a_change_is_found_after_calls_that_needed_no_snapshot(project, host):
    names = ("README.md", "docs/old.md", "src/vendor/lib.py", "tests/test_app.py")
    for name in names:
        project.write(name, "one\n")
    project.write(".gitignore", "build/\n")
    project.commit()
    project.start("--allow=src/", "--allow=tests/", "--forbid=src/vendor/")
    changes = {
        "README.md": lambda path: path.write_text("two\n"),
        "docs/old.md": Path.unlink,
        "src/vendor/lib.py": lambda path: path.chmod(0o755),
        "docs/link": lambda path: path.symlink_to(".."),
    }
    for name, change in changes.items():
        for harmless in ("build/out", "tests/test_app.py", "build/more"):
            assert host.bash("./generate").allowed
            project.write(harmless, name)
            assert host.finish().context == ""
        assert host.bash("./generate").allowed
        change(project.root / name)
        assert f"scope: {name}." in host.finish().context


def test_explain_shows_effects_and_the_rule_and_charges_nothing(project):
    session = project.start("--allow", "src/")
    told = project.json("explain", "cat README.md > docs/x")
    assert (told["verdict"], told["rules"]) == ("block", ["outside-allowed-paths"])
    effects = {(effect["kind"], effect["target"]) for effect in told["effects"]}
    assert effects == {("read", "README.md"), ("write", "docs/x")}
    assert len(project.journal(session)) == 1


def test_explain_needs_no_set_up(repo):
    assert "Verdict: block" in repo.quick("explain", "git", "reset", "--hard").stdout
    assert not (repo.root / ".context").exists()


@pytest.mark.parametrize("plant", [Path.mkdir, Path.touch])
def test_the_empty_git_that_a_sandbox_plants_is_no_checkout(project, plant):
    folder = project.write("app/main.py").parent
    project.start("--forbid", "infra/")
    plant(folder / ".git")
    codex = Host(project, "codex")
    assert "[forbidden-path]" in codex.bash("touch ../infra/a", cwd=str(folder)).reason
    assert codex.bash("touch infra/a", cwd=str(folder)).allowed
