"""Git is the only thing that clones share."""

import pytest


def test_a_clone_resumes_with_nothing_from_tmp(place):
    host = place.host()
    place.start(
        "--task", f"mend {place.root}/src/a.py", "--allow", place.root / "src", "--tool-calls", "9"
    )
    host.begin()
    host.write("src/a.py")
    host.bash(f"cat {place.root}/gone {place.home}/notes")
    host.finish(f"cat: {place.root}/gone: No such file", failed=True)
    place.cl(
        "handoff",
        "issue",
        "--task",
        "check",
        "--input-artifact",
        place.root / "src/a.py",
        "--validate",
        f"test -f {place.root}/src/a.py",
    )
    place.checkpoint("half way", "--next", "add a test", "--evidence", place.root / "src/a.py")
    host.end()
    place.commit()
    other = place.clone("elsewhere")
    assert not (other.root / ".context/tmp").exists()
    assert [
        name for name, content in other.files().items() if bytes(place.root.parent) in content
    ] == []

    newcomer = other.host()
    other.resume()
    brief = newcomer.begin().context
    assert all(
        text in brief for text in ("mend src/a.py", "half way", "add a test", "9 tool calls")
    )
    assert "Evidence src/a.py" not in brief  # it is neither missing nor changed
    assert newcomer.write("src/b.py").allowed
    assert not newcomer.write("docs/b.md").allowed
    other.cl("check")


@pytest.mark.parametrize("has_checkpoint", [True, False])
def test_two_resumes_merge_and_show_as_a_fork(place, has_checkpoint):
    origin = place.start("--task", "port it")
    at = place.checkpoint() if has_checkpoint else origin
    place.commit()
    other, resumed = place.clone("elsewhere"), []
    for clone in (place, other):
        resumed.append(clone.resume(origin))
        clone.checkpoint(f"in {clone.root.parent.name}", "--tried", "something")
        clone.cl("session", "end")
        clone.commit()
    place.pull(other)
    [fork] = place.json("graph")["forks"]
    assert (fork["at"], sorted(fork["branches"])) == (at, sorted(resumed))
    assert "fork: 2 ways" in place.cl("graph").stdout
    place.cl("check")


@pytest.mark.parametrize("has_checkpoint", [True, False])
def test_one_clone_ends_a_session_while_another_resumes_it(place, has_checkpoint):
    origin = place.start("--task", "port it")
    if has_checkpoint:
        place.checkpoint()
    place.commit()
    other = place.clone("elsewhere")
    place.checkpoint("went on here")
    place.cl("session", "end")
    other.resume(origin)
    other.checkpoint("went on there")
    for clone in (place, other):
        clone.commit()
    place.pull(other)
    other.pull(place)
    for clone in (place, other):
        assert "went on here" in clone.cl("graph").stdout
        assert "went on there" in clone.cl("graph").stdout
        clone.cl("check")
    assert len(place.json("graph")["forks"]) == 1


def test_a_session_that_was_ended_elsewhere_is_found_at_home(place):
    session = place.start()
    place.checkpoint("worth keeping")
    place.commit()
    other = place.clone("elsewhere")
    other.cl("session", "end", session)
    other.commit()
    place.pull(other)  # Git leaves the session's empty folders behind
    assert "worth keeping" in place.cl("brief").stdout
    place.cl("lease", "renew")
    assert "worth keeping" in place.cl("brief").stdout


@pytest.mark.parametrize("both_prune", [False, True])
def test_pruning_merges_with_work_elsewhere(place, both_prune):
    place.start()
    place.checkpoint("finished", "--done")
    place.leave()
    place.commit()
    other = place.clone("elsewhere")
    for clone in (place, other):
        if both_prune or clone is place:
            assert clone.json("session", "prune", "--retain-days", "0", "--apply")["sessions"]
        clone.start("--task", "the next thing")
        clone.checkpoint()
        clone.commit()
    # Git takes each side's new files for renames of the ones that both deleted.
    place.pull(other, *["-Xfind-renames=100%"] * both_prune)
    assert len(place.documents("checkpoints")) == 2
    place.cl("check")
