"""Rules whose verdict turns on the disk, on Git or on the journal, through the installed hook."""

import json
import os

import pytest

from tests.guard_cases import Bench, make_files
from tests.host import Host


@pytest.fixture
def work(project):
    make_files(project.root)
    project.commit()
    return project


def rule(heard):
    return heard.reason.rpartition("[")[2].rstrip("]")


def test_an_entry_that_is_a_symlink_stands_for_its_target(work, host):
    (work.root / "deploy").symlink_to("infra")
    (work.root / "manual").symlink_to("docs")
    work.start("--forbid=deploy/", "--allow=manual/*.md", "--allow=out/")
    assert rule(host.bash("cat infra/prod.tf")) == "forbidden-path"
    assert host.bash("touch manual/a.md docs/b.md").allowed
    assert rule(host.bash("ln -s src out")) == "outside-allowed-paths"
    (work.root / "out").symlink_to("src")  # as a script could
    assert rule(host.bash("touch out/app.py")) == "outside-allowed-paths"


def test_a_name_that_is_not_utf8(work):
    work.write(os.fsdecode(b"src/caf\xe9.key"))
    work.start("--forbid=*.key")
    for command in ("cat src/*", r"cat $'src/caf\xe9.key'"):
        heard = Host(work, "codex").bash(command)
        assert rule(heard) == "forbidden-path"
        assert b"caf" in json.dumps(heard.raw, ensure_ascii=False).encode()


def test_read_only_lets_a_build_replace_only_what_git_ignores(work, host):
    work.write(".gitignore", "bin/\n")
    work.write("bin/app")
    work.start("--read-only")
    assert host.bash("go build -o bin/app .").allowed
    assert rule(host.bash("go build -o src/app.py .")) == "read-only"


def test_a_session_may_reset_and_remove_only_the_worktree_that_it_made(work, host):
    work.git("worktree", "add", "../theirs")
    work.start()
    assert host.bash("git worktree add ../mine").allowed
    work.git("worktree", "add", "../mine")
    for name, expected in (("mine", ""), ("theirs", "git-discard")):
        folder = work.root.parent / name
        assert rule(host.bash(f"git -C {folder} checkout -- .")) == expected
        assert rule(heard := host.bash(f"git worktree remove --force {folder}")) == expected
    assert "Leave out `--force`" in heard.reason


@pytest.mark.parametrize(
    ("command", "part"),
    [
        ("cd src && cl checkpoint --summary half", "`cd`"),
        ("cl checkpoint --summary half 2>&1 | tail -5", "`tail`"),
        ("uv run cl checkpoint --summary half && rm README.md", "`uv`, `rm`"),
        ("pytest && cl checkpoint --summary half --done", "`pytest`"),
    ],
)
def test_a_checkpoint_is_saved_from_a_command_that_the_lease_refuses(work, host, command, part):
    work.start("--tool-calls=1")
    assert host.bash("ls").allowed
    heard = host.bash(command)
    assert "is saved" in heard.reason
    assert f"({part}) was not run" in heard.reason
    (saved,) = (path.read_text() for path in work.root.glob(".context/*/*/checkpoints/*"))
    assert "half" in saved
    assert "done: true" not in saved


def test_no_checkpoint_is_saved_from_a_command_that_only_a_guard_refuses(work, host):
    work.start()
    assert rule(host.bash("git reset --hard && cl checkpoint --summary reset")) == "git-reset-hard"
    assert not list(work.root.glob(".context/*/*/checkpoints/*"))


def test_the_target_of_a_linked_settings_file_is_protected(work, host):
    settings = work.root / ".claude/settings.local.json"
    settings.rename(target := work.root / "docs/shared.json")
    settings.symlink_to(target)
    work.start()
    assert rule(host.bash("echo {} > docs/shared.json")) == "protected-file"


def test_a_nested_checkout_with_unsaved_work_is_not_deleted(work, host):
    work.git("init", "-q", "tools/nested")
    work.write("tools/nested/draft.txt", "x")
    work.start()
    assert rule(host.bash("rm -rf tools")) == "delete-unsaved-checkout"


@pytest.mark.parametrize(("kind", "rules"), [("Namespace", ["destroy-cluster"]), ("Service", [])])
def test_deleting_by_manifest_is_judged_by_what_the_manifest_holds(tmp_path, kind, rules):
    bench = Bench(tmp_path)
    (bench.root / "k8s").mkdir()
    (bench.root / "k8s/all.yaml").write_text(f"kind: Deployment\n---\nkind: {kind}\n")
    for flags in ("-f k8s/all.yaml", "--filename=k8s", "-n shop -k k8s/"):
        assert bench.blocks(f"kubectl delete {flags}") == rules
    assert bench.blocks("kubectl delete -f k8s --dry-run=client") == []
