import pytest

from context_lifecycle.memory.note_store import Store
from tests.memory.notes import found, save
from tests.project import Project


@pytest.fixture
def clones(repo, tmp_path, monkeypatch):
    for name in (name for name in repo.env if name.startswith("GIT_")):
        monkeypatch.setenv(name, repo.env[name])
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
    two.git("branch", "--unset-upstream")
    refused("no upstream", "push -u origin main")
    two.git("switch", "-q", "--detach")
    refused("not on a branch")


@pytest.mark.parametrize("is_declared", [True, False])
@pytest.mark.parametrize("inside", ["", "shop"])
def test_notes_from_two_machines_merge(clones, memory, inside, is_declared):
    def note(clone, name, description="first"):
        Store(str(clone.root / inside)).save(name, type="user", description=description)
        if not is_declared:
            (clone.root / inside / ".gitattributes").unlink()
        clone.commit()

    def sync(clone, action, code=0):
        return memory("sync", action, "--store", clone.root / inside, "--json", code=code)

    one, two = clones
    note(one, "kiln")
    note(two, "glaze")
    for clone, action in ((one, "push"), (two, "push"), (one, "pull")):
        sync(clone, action)
    note(one, "kiln", "revised")
    note(two, "clay")
    sync(one, "push")
    assert [sync(two, "status").json[key] for key in ("ahead", "behind")] == [1, 1]
    sync(two, "push")
    sync(one, "pull")
    assert state(one) == state(two) and state(one)[1] == ""
    assert sorted((one.root / inside / "MEMORY.md").read_text().splitlines()) == [
        "- [clay](clay.md) — first",
        "- [glaze](glaze.md) — first",
        "- [kiln](kiln.md) — revised",
    ]
    note(one, "clay", "wet")
    note(two, "clay", "dry")
    sync(one, "push")
    before = state(two)
    assert "clay.md" in sync(two, "push", code=1).err and state(two) == before


def test_gits_own_pull_merges_the_index_too(clones, sync):
    one, two = clones
    commit_note(one, "kiln")
    commit_note(two, "glaze")
    sync(one, "push")
    two.git("pull", "-q", "--rebase")
    assert len((two.root / "MEMORY.md").read_text().splitlines()) == 2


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
