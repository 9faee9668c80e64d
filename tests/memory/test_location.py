import os
import shutil
import sys
from pathlib import Path

import pytest

from context_lifecycle.config.memory_location import store_dir
from context_lifecycle.memory.note_store import Store
from tests.memory.notes import write
from tests.project import DATA, Project


def checkout(path):
    (path / ".git").mkdir(parents=True)
    (path / ".git/HEAD").touch()
    return str(path)


def test_default_is_private_and_looking_creates_nothing(repo):
    assert store_dir(str(repo.root / "src"), "", repo.env) == f"{repo.home}/.agents/memory/repo"
    assert list(repo.home.iterdir()) == []


def test_another_root(repo):
    env = {**repo.env, "AGENT_MEMORY_DIR": "~/notes"}
    assert store_dir(str(repo.root), "", env) == f"{repo.home}/notes/repo"


@pytest.mark.parametrize("configured", ["", "team/notes"])
def test_a_worktree_finds_its_projects_store(repo, tmp_path, configured):
    repo.write(".context/config.yaml")
    repo.commit()
    repo.git("worktree", "add", "-q", str(tmp_path / "feature"))
    main = store_dir(str(repo.root), configured, repo.env)
    assert store_dir(str(tmp_path / "feature" / "src"), configured, repo.env) == main
    assert not configured or main == f"{repo.root}/team/notes"


class Repositories:
    def __init__(self, base):
        self.base = base

    def new(self, name, content=None):
        project = Project(self.base, name)
        project.git("init", "-q", "-b", "main")
        project.write("README.md", content or name)
        project.env |= dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2030-01-01T00:00Z")
        project.commit()
        return project

    def clone(self, source, name, *flags):
        project = Project(self.base, name)
        project.git("clone", "-q", *flags, source, ".")
        return project

    def move(self, project, name):
        os.renames(project.root, self.base / name)
        return Project(self.base, name)


@pytest.fixture
def repos(tmp_path):
    return Repositories(tmp_path)


def claimed(project):
    return Store.of_project(str(project.root), "", os.environ).root


def found(project):
    return store_dir(str(project.root), "", os.environ)


def test_notes_follow_a_move_and_every_kind_of_clone(repos):
    first = repos.new("app")
    store = claimed(first)
    moved = repos.move(first, "work/shop")
    hub = repos.clone(moved.root, "hub.git", "--bare")
    empty = Project(repos.base, "empty.git")
    empty.git("init", "-q", "--bare", "-b", "main")
    moved.git("push", "-q", empty.root, "main")
    clones = [
        repos.clone(moved.root, "second"),
        repos.clone(f"file://{hub.root}", "shallow", "--depth=1"),
        repos.clone(empty.root, "pushed"),
    ]
    assert [found(each) for each in (*clones[:2], moved, clones[2])] == [store] * 4
    assert claimed(clones[0]) == found(moved) == store


def test_two_spellings_of_one_origin_and_no_password_kept(repos):
    first, second = repos.new("app"), repos.new("other")
    first.git("remote", "add", "origin", "https://me:hunter2@Example.com/team/app.git")
    store = claimed(first)
    assert found(second) != store
    second.git("remote", "add", "origin", "git@example.com:team/app")
    assert found(second) == store
    assert "hunter2" not in Path(store, ".cl/repository.json").read_text()


def test_unrelated_projects_never_share(repos):
    first = repos.new("a/app", "template")
    store = claimed(first)
    twin = repos.new("b/app", "template")
    assert twin.git("rev-parse", "HEAD") == first.git("rev-parse", "HEAD")
    theirs = claimed(twin)
    assert store.endswith("/app") and theirs != store
    moved = repos.move(first, "shop")
    assert {found(repos.new(name)) for name in ("a/app", "c/app")}.isdisjoint({store, theirs})
    assert (found(moved), found(twin)) == (store, theirs)
    shutil.rmtree(moved.root)
    assert found(repos.new("shop")) != store


def test_a_store_that_knows_only_its_owners_path_is_adopted(repos, tmp_path):
    first, second = repos.new("a/app"), repos.new("b/app")
    stores = [tmp_path / "home/.agents/memory" / name for name in ("app", "app-0badc0de")]
    for store, owner in zip(stores, (first, second), strict=True):
        write(store, ".cl/project", str(owner.root))
    assert found(repos.clone(second.root, "copy")) == str(stores[1])
    assert [found(first), found(second)] == list(map(str, stores))
    assert found(repos.move(first, "renamed")) == str(stores[0])


def test_a_stored_owner_is_still_recognised(repos, tmp_path):
    root = shutil.copytree(DATA / "formats/memory-owner-1", tmp_path / "home/.agents/memory")
    clone = repos.new("elsewhere")
    clone.git("remote", "add", "origin", "git@example.com:team/shop.git")
    assert found(repos.new("shop")) != found(clone) == str(root / "shop")


def test_a_template_checkout_is_used_as_it_is(tmp_path):
    index = write(tmp_path, "home/.agents/memory/app/MEMORY.md", "# Mine\n")
    assert Store.of_project(checkout(tmp_path / "app"), "", os.environ).root == str(index.parent)
    assert index.read_text() == "# Mine\n"


def test_outside_git_a_subfolder_finds_the_store(tmp_path):
    (tmp_path / "essay" / "drafts").mkdir(parents=True)
    root = Store.of_project(str(tmp_path / "essay"), "", os.environ).root
    assert store_dir(str(tmp_path / "essay" / "drafts"), "", os.environ) == root


def test_it_is_light_enough_for_the_hook(repo):
    claimed(repo)
    code = (
        "import os, sys; from context_lifecycle.config.memory_location import store_dir;"
        "store_dir('.', '', os.environ); print(*sys.modules)"
    )
    for _ in range(2):  # the first may have to choose
        loaded = set(repo.run(sys.executable, "-I", "-c", code).stdout.split())
    assert "context_lifecycle.config.memory_location" in loaded
    assert not loaded & {"typing", "pathlib", "hashlib", "subprocess", "sqlite3", "yaml"}
