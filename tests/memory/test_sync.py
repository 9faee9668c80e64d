import pytest

from context_lifecycle.memory.storage.note_store import Store
from tests.memory.notes import found, save
from tests.project import Project


@pytest.fixture
def clones(repo, tmp_path):
    repo.git("clone", "-q", "--bare", ".", str(tmp_path / "hub.git"))
    pair = [Project(tmp_path, name) for name in ("one", "two")]
    for clone in pair:
        clone.git("clone", "-q", str(tmp_path / "hub.git"), ".")
    return pair


@pytest.fixture
def sync(memory):
    return lambda clone, action, code=0: memory(
        "sync", action, "--store", clone.root, "--json", code=code
    )


def commit_note(clone, name):
    save(Store(str(clone.root)), name)
    clone.commit()


def state(clone):
    return clone.git("rev-parse", "HEAD"), clone.git("status", "--porcelain")


def test_two_clones_sync_through_a_bare_repo(clones, sync):
    one, two = clones
    commit_note(one, "kiln")
    assert sync(one, "status").json["ahead"] == 1
    assert sync(one, "push").json["pushed"] == 1
    assert sync(two, "status").json["behind"] == 1 and found(two.root, "kiln")[0] == "none"
    assert sync(two, "pull").json["pulled"] == 1 and found(two.root, "kiln")[0] == "match"
    assert state(two) == state(one) and state(one)[1] == ""
    assert ".cl" not in two.git("ls-files")


@pytest.mark.parametrize("action", ["status", "pull", "push"])
def test_each_obstacle_is_named_and_changes_nothing(clones, sync, action):
    one, two = clones

    def refused(*words):
        before = state(two), two.git("ls-remote", "origin")
        error = sync(two, action, code=1).err
        assert all(word in error for word in words), error
        assert (state(two), two.git("ls-remote", "origin")) == before

    commit_note(one, "kiln")
    sync(one, "push")
    save(Store(str(two.root)), "glaze")
    refused("uncommitted", "glaze.md", "commit`")
    two.commit()
    refused("diverged", "pull --rebase")
    two.git("branch", "--unset-upstream")
    refused("no upstream", "push -u origin main")
    two.git("switch", "-q", "--detach")
    refused("not on a branch")


def test_a_projects_code_is_not_pushed_as_memory(clones, memory):
    one, _ = clones
    one.write(".context/config.yaml")
    save(Store(str(one.root / "notes")), "kiln")
    one.commit()
    assert "own repository" in memory("sync", "push", "--store", one.root / "notes", code=1).err


def test_an_unreachable_remote_and_another_sync(clones, sync, tmp_path):
    one, two = clones
    (one.root / ".git" / "agent-memory-sync.lock").mkdir()
    assert "Another sync" in sync(one, "pull", code=1).err
    two.git("remote", "set-url", "origin", str(tmp_path / "absent"))
    assert "git fetch failed" in sync(two, "pull", code=1).err


def test_no_repository(folder, memory):
    assert "not in a Git repository" in memory("sync", "--store", folder, code=1).err
