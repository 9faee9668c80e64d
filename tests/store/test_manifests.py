import shutil

import pytest

from tests.workplace import Workplace


@pytest.fixture
def neighbour(tmp_path):
    def make(name, *, is_anchor=False):
        other = Workplace(tmp_path, name)
        if is_anchor:
            return other.set_up()
        other.git("init", "-q")
        return other

    return make


def test_a_name_works_from_anywhere_until_it_is_removed(place):
    place.cl("manifest", "add", "ops")
    assert place.json("session", "start", "ops", cwd=place.home)["anchor"] == str(place.root)
    assert [row["name"] for row in place.json("manifest", "list")] == ["ops"]
    place.cl("manifest", "remove", "ops")
    assert "No manifest is named ops" in place.cl("session", "start", "ops", code=1).stderr
    place.cl("manifest", "remove", "ops", code=1)


def test_a_directory_alone_gives_the_name(place):
    assert place.json("manifest", "add", place.root, cwd=place.home)["name"] == "repo"


def test_a_name_stands_for_one_anchor(place, neighbour):
    other = neighbour("other", is_anchor=True)
    for _ in range(2):
        place.cl("manifest", "add", "ops")
    assert "ambiguous" in other.cl("manifest", "add", "ops", code=2).stderr


def test_a_governed_repo_finds_its_anchor_unless_two_claim_it(place, neighbour):
    api, second, stale = (
        neighbour("api"),
        neighbour("b", is_anchor=True),
        neighbour("c", is_anchor=True),
    )
    stale.cl("manifest", "add")
    shutil.rmtree(stale.root)
    place.configure(repos=["../api"])
    place.cl("manifest", "add")
    assert api.json("session", "start")["anchor"] == str(place.root)
    second.configure(repos=["../api"])
    second.cl("manifest", "add")
    assert "ambiguous" in api.cl("session", "start", code=2).stderr
    assert "is not a directory" in place.cl("manifest", "list").stdout


def test_a_cycle_is_named_and_a_diamond_is_not_one(place, neighbour):
    left, right, base = (neighbour(name, is_anchor=True) for name in ("left", "right", "base"))
    base.cl("manifest", "add")
    place.configure(include=["../left", "../right"])
    for side in (left, right):
        side.configure(include=["base"])
    assert len(place.json("manifest", "add")["repos"]) == 4
    base.configure(include=["repo"])
    assert "cycle" in place.cl("session", "start", code=1).stderr
    assert "cycle" in place.cl("check", code=1).stdout
    assert "cycle" in place.cl("manifest", "list").stdout


def test_two_repos_of_one_name_are_ambiguous(place, neighbour):
    neighbour("a/api"), neighbour("b/api")
    place.configure(repos=["../a/api", "../b/api"])
    place.start()
    capture = ("context", "capture", "--lineage", "job", "--result")
    assert "ambiguous" in place.cl(*capture, '{"repo": "api"}', code=2).stderr
    place.cl(*capture, '{"repo": "../a/api"}')


def test_the_hook_refuses_writes_to_a_repo_outside_the_manifest(place, neighbour):
    team, _, web = neighbour("team", is_anchor=True), neighbour("api"), neighbour("web")
    team.configure(repos=["../api"])
    place.configure(include=["../team"])
    (place.root / "link").symlink_to(web.root)
    host = place.host()
    host.begin()
    assert host.write("../api/a.py").allowed
    assert host.read("../web/a.py").allowed
    for refused in (
        host.write("../web/new/a.py"),
        host.write("link/a.py"),
        host.bash("cd ../web && echo x > a.py"),
        host.bash("git -C ../web commit --allow-empty -m x"),
    ):
        assert "manifest does not list" in refused.reason
    team.configure(repos=["../api", "../web"])
    assert host.write("../web/a.py").allowed
