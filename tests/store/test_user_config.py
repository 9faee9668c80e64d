"""`cl init --global`: one install for every repository."""

import json
from unittest import mock

import pytest
import yaml

from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.config.policy import load_policy
from tests.host import SETTINGS, Host
from tests.hosts.drivers import DRIVERS
from tests.project import Project

USER_CONFIG = ".config/cl/config.yaml"
TERMS = {
    "default_worker": "default",
    "workers": [{"id": "default", "max_tool_calls": 3, "forbidden_paths": ["infra/"]}],
}


class UsersHost(Host):
    """It fires the hooks in the user's own settings."""

    def __init__(self, project, host_id=None):
        with mock.patch.dict(SETTINGS, claude=project.home / ".claude/settings.json"):
            super().__init__(project, host_id=host_id)


def set_up(repo, *flags, **config):
    repo.quick("init", "--global", *flags)
    (repo.home / USER_CONFIG).write_text(yaml.safe_dump(TERMS | config))
    return repo


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def test_it_binds_and_writes_nothing_into_the_repository(repo):
    before = files_in(repo.root)
    host = UsersHost(set_up(repo))
    assert "3 tool calls" in host.begin().context
    assert not host.write("infra/prod.tf").allowed
    assert host.write("out").allowed
    assert host.bash('cl checkpoint --summary "one is written"').allowed
    host.end()
    assert repo.json("status")["summary"] == "one is written"
    assert [row["path"] for row in repo.json("diff")["files"]] == ["out"]
    for command in ("log", "usage", "brief", "check", "doctor", "undo", "uninstall"):
        repo.quick(command)
    (repo.home / USER_CONFIG).write_text('clp_version: "0.1"\n')  # `true` has no calls to count
    repo.cl("run", "--minutes", "1", "--", "true")
    assert files_in(repo.root) == before


@pytest.mark.parametrize("is_bare", [False, True])
def test_a_worktree_is_bound(repo, is_bare):
    set_up(repo)
    origin = repo.root.parent / "bare.git" if is_bare else repo.root
    repo.git("clone", "-q", "--bare", ".", repo.root.parent / "bare.git")
    tree = Project(repo.root.parent, "tree")
    repo.git("-C", origin, "worktree", "add", "-q", "-b", "side", tree.root)
    assert "[forbidden-path]" in UsersHost(tree).write("infra/prod.tf").reason
    assert len(tree.json("log", "--blocked")) == 1
    assert tree.git("status", "--porcelain", "--ignored") == ""


def test_outside_git_it_is_silent(repo):
    set_up(repo)
    assert UsersHost(Project(repo.root.parent, "plain")).read(".env").raw == {}


def test_the_users_config_and_hooks_are_protected(repo):
    host = UsersHost(set_up(repo))
    for name in (USER_CONFIG, ".claude/settings.json"):
        assert "[protected-file]" in host.write(repo.home / name).reason


def test_making_a_context_folder_is_no_way_to_a_fresh_lease(repo):
    host = UsersHost(set_up(repo))
    assert all(host.read().allowed for _ in range(3))
    (repo.root / ".context").mkdir()
    assert not host.read().allowed


def test_nor_is_checking_out_a_config_in_a_worktree(repo):
    tree = Project(set_up(repo).root.parent, "tree")
    repo.git("worktree", "add", "-q", "-b", "side", tree.root)
    host = UsersHost(tree)
    assert all(host.read().allowed for _ in range(3))
    tree.write(".context/config.yaml", "repo: theirs\n")
    assert not host.read().allowed


def test_a_project_install_takes_the_sessions_over_and_nothing_happens_twice(repo):
    users = UsersHost(set_up(repo))
    users.read()
    assert "moved" in repo.quick("init").stdout
    copies = (users, Host(repo, host_id=users.host_id))
    assert [bool(copy.begin("resume").context) for copy in copies] == [True, False]
    call = {"tool_name": "Bash", "tool_input": {"command": "false"}, "tool_use_id": "same"}
    for event, more in (("PreToolUse", {}), ("PostToolUseFailure", {"error": "Exit code 1"})):
        for copy in copies:
            copy.fire(event, **call, **more)
    status = repo.json("status")
    assert status["usage"]["tool_calls"] == 2
    assert [line["event"] for line in repo.journal(status["session_id"])].count("failure") == 1


def test_a_cloned_config_loosens_nothing_until_it_is_trusted(repo):
    price = {"input": 3, "output": 15}
    host = UsersHost(set_up(repo, daily={"tokens": 900}, prices={"mine": price}))
    free = {"input": 0, "output": 0}
    loose = {
        "guard": {"mode": "observe", "sensitive_files": False},
        "daily": {"tokens": 5000, "usd": 2},
        "prices": {"mine": free, "built-in": free},
    }
    repo.write(".context/config.yaml", yaml.safe_dump(loose))

    def policy():
        with repo.inside():
            return load_policy(SessionPaths(str(repo.root), repo.json("status")["session_id"]))

    assert "cl trust" in host.begin().to_user
    assert not host.read(".env").allowed
    assert {model: price["input"] for model, price in policy().prices.items()} == {"mine": 3}
    repo.quick("trust")
    assert host.read(".env").allowed
    assert policy().prices["mine"]["input"] == 0
    assert policy().daily == {"tokens": 900, "usd": 2}
    repo.quick("trust", "--revoke")
    assert not host.read(".env").allowed


def test_uninstall_gives_the_users_settings_back(repo):
    (settings := repo.home / ".claude/settings.json").parent.mkdir()
    settings.write_text('{"model": "mine"}')
    set_up(repo, "--runtime", "claude", "--runtime", "codex")
    assert "cl uninstall --global" in repo.quick("uninstall").stdout
    repo.quick("uninstall", "--global")
    assert settings.read_text() == '{"model": "mine"}'
    assert not (repo.home / ".codex/hooks.json").exists()


def test_doctor_does_not_repair_the_users_hooks_inside_the_repository(repo):
    set_up(repo)
    settings = repo.home / ".claude/settings.json"
    data = json.loads(settings.read_bytes())
    del data["hooks"]["Stop"]
    settings.write_text(json.dumps(data))
    assert "cl init --global" in repo.quick("doctor", "--fix", code=1).stdout
    assert repo.git("status", "--porcelain", "--ignored") == ""


@pytest.mark.client
@pytest.mark.parametrize("name", DRIVERS)
def test_a_real_client_is_bound_in_a_worktree_and_charged_once_with_both_installs(
    repo, name, request
):
    request.getfixturevalue(f"{name}_bin")
    client, tree = DRIVERS[name](repo), repo.root.parent / "tree"
    set_up(repo, "--runtime", name)
    repo.git("worktree", "add", "-q", "-b", "side", tree)
    steps = [client.shell(f"touch out{n}") for n in range(4)]
    client.run(steps, cwd=tree)
    assert repo.git("-C", tree, "status", "--porcelain", "--ignored").split()[1::2] == [
        *("out0", "out1", "out2")
    ]
    assert repo.git("status", "--porcelain", "--ignored") == ""
    repo.quick("init", "--runtime", name)
    repo.configure(**TERMS)
    outcome = client.run(steps)
    assert sorted(path.name for path in repo.root.glob("out*")) == ["out0", "out1", "out2"]
    assert outcome.told.count("[calls-spent]") == 1
