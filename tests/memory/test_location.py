import os
import sys

import pytest

from context_lifecycle.memory.storage.note_store import Store
from context_lifecycle.store.memory_location import store_dir
from tests.memory.notes import write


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


def test_two_projects_with_one_name_keep_apart(tmp_path):
    first, second = checkout(tmp_path / "a" / "app"), checkout(tmp_path / "b" / "app")
    ours = Store.of_project(first, "", os.environ).root
    assert ours.endswith("/app")
    assert store_dir(second, "", os.environ) != ours
    theirs = Store.of_project(second, "", os.environ).root
    assert [store_dir(each, "", os.environ) for each in (first, second)] == [ours, theirs]
    os.rename(first, tmp_path / "app")
    assert store_dir(str(tmp_path / "app"), "", os.environ) == ours  # a moved project keeps its own
    assert store_dir(second, "", os.environ) == theirs


def test_a_template_checkout_is_used_as_it_is(tmp_path):
    index = write(tmp_path, "home/.agents/memory/app/MEMORY.md", "# Mine\n")
    assert Store.of_project(checkout(tmp_path / "app"), "", os.environ).root == str(index.parent)
    assert index.read_text() == "# Mine\n"


def test_outside_git_a_subfolder_finds_the_store(tmp_path):
    (tmp_path / "essay" / "drafts").mkdir(parents=True)
    root = Store.of_project(str(tmp_path / "essay"), "", os.environ).root
    assert store_dir(str(tmp_path / "essay" / "drafts"), "", os.environ) == root


def test_it_is_light_enough_for_the_hook(repo):
    code = (
        "import sys; before = set(sys.modules); import context_lifecycle.store.memory_location;"
        "print(*set(sys.modules) - before)"
    )
    loaded = set(repo.run(sys.executable, "-I", "-c", code).stdout.split())
    assert "context_lifecycle.store.memory_location" in loaded
    assert not loaded & {"typing", "pathlib", "hashlib", "subprocess", "sqlite3", "yaml"}
