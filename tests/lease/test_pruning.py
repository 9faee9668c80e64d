import os
import time

import pytest

from context_lifecycle.lifecycle.pruning import expire_conversations

EVERYTHING = ("--retain-days", "0", "--include-archived")


def pruned(place, *flags):
    """Deletes what it may, and gives those sessions' ids."""
    place.leave()
    outcome = place.json("session", "prune", *(flags or EVERYTHING), "--apply")
    place.cl("check")
    return {row["session_id"] for row in outcome["sessions"]}


def test_it_is_a_dry_run_without_apply(place):
    session = place.start()
    place.checkpoint("finished", "--done")
    assert "current session" in place.cl("session", "prune", *EVERYTHING, "--apply").stdout
    place.leave()
    before = place.files()
    summary, line, _ = place.cl("session", "prune", *EVERYTHING).stdout.splitlines()
    assert summary.startswith("dry-run: cutoff 20") and summary.endswith(" MiB")
    assert session in line
    assert place.files() == before
    assert pruned(place) == {session}
    assert not list(place.root.glob(f".context/**/{session}"))


def test_age_comes_from_the_marker_then_the_id_then_the_folder(place):
    today = time.strftime("%Y-%m-%d", time.gmtime())
    names = ("s-2020-01-01-aaaa", f"s-{today}-bbbb", "s-2020-13-45-cccc", "old", "new")
    for name in names:
        place.write(f".context/sessions/{name}/active/a.yaml", "status: active\n")
    os.utime(place.root / ".context/sessions/old", (0, 0))
    place.write(".context/archived/s-2020-01-01-dddd/.gc-moved-at", f"{today}T00:00:00Z\n")
    place.write(f".context/archived/s-{today}-eeee.2/.gc-moved-at", "2020-01-01T00:00:00Z\n")
    place.write(".context/sessions/.gc/log")
    assert pruned(place, "--retain-days", "14") == {"s-2020-01-01-aaaa", "old"}
    assert pruned(place, "--include-archived") == {f"s-{today}-eeee.2"}


@pytest.mark.parametrize("in_a_clone", [False, True])
def test_a_chain_gives_way_only_as_its_work_is_saved_further_on(place, in_a_clone):
    def gone():
        place.cl("session", "end")
        if not in_a_clone:
            return pruned(place)
        place.leave()
        place.commit()
        return pruned(place.clone(f"clone-{time.time_ns()}"))

    first = place.start("--task", "port it")
    place.checkpoint("the only record")
    assert gone() == set()
    second = place.resume()
    assert gone() == set()  # it has no checkpoint of its own
    place.enter({"anchor": str(place.root), "session_id": second})
    place.checkpoint("further on")
    assert gone() == {first}
    third = place.resume()
    assert "further on" in place.cl("brief").stdout
    place.checkpoint("finished", "--done")
    assert gone() >= {second, third}


def test_pruning_the_end_of_a_chain_does_not_revive_its_start(place):
    first = place.start()
    place.checkpoint()
    place.cl("session", "end")
    second = place.resume()
    place.checkpoint("finished", "--done")
    assert pruned(place, "--retain-days", "0") == {second}
    place.cl("session", "resume", code=1)
    assert pruned(place) == {first}


def test_a_successors_broken_checkpoint_does_not_count(place):
    place.start()
    place.checkpoint()
    second = place.resume()
    place.write(f".context/sessions/{second}/checkpoints/x.yaml", "done: [\n")
    assert place.json("session", "prune", *EVERYTHING)["sessions"] == []


def test_live_sessions_and_unsaved_work_stay(place):
    host = place.host()
    place.start()  # open, and waiting for its client
    place.start()
    host.begin(is_running=True)
    place.checkpoint("finished", "--done")
    crashed = place.host()
    place.leave()
    crashed.write("src/a.py")
    assert pruned(place) == set()


def test_work_that_went_on_after_done_is_unfinished(place):
    host = place.host()
    place.start()
    place.checkpoint("the first task", "--done")
    host.fire("UserPromptSubmit", prompt="Now the second task.")
    host.write("src/a.py")
    host.end()
    assert pruned(place) == set()


def test_an_issuer_stays_while_its_worker_has_work(place):
    issuer = place.start()
    worker = place.json("handoff", "issue", "--task", "check it")["session_id"]
    place.checkpoint("my part is finished", "--done")
    assert pruned(place) == set()
    place.cl("session", "end", worker)
    assert pruned(place) == {issuer, worker}


def test_abandoning_the_capsule_releases_unfinished_work(place):
    session = place.start()
    place.checkpoint()
    place.cl("capsule", "update", "--status", "abandoned")
    assert pruned(place) == {session}


def test_a_linked_session_loses_only_its_link(place):
    outside = place.write("../outside/active/a.yaml", "status: resolved\n")
    (place.root / ".context/sessions").mkdir()
    (place.root / ".context/sessions/s-2020-01-01-aaaa").symlink_to(outside.parent.parent)
    assert pruned(place) == {"s-2020-01-01-aaaa"}
    assert outside.exists()


@pytest.mark.parametrize("by_prune", [False, True])
def test_a_conversation_that_git_never_saw_expires_after_thirty_days(place, monkeypatch, by_prune):
    def sessions():
        return {row["session_id"] for row in place.json("session", "list")}

    def sessions_after(days):
        monkeypatch.setattr(time, "time", lambda: today + days * 86_400)
        if by_prune:
            assert "unfinished" not in place.quick("session", "prune").stdout.replace(kept, "")
            pruned(place, "--retain-days", "14")
        else:
            with place.inside():
                expire_conversations(str(place.root), "")
        return sessions()

    place.configure(share="deliberate")
    host, today = place.host(), time.time()
    host.write("src/a.py")
    host.end()
    [conversation] = sessions()
    assert "unfinished" not in place.host().begin().context
    task = place.start()
    place.checkpoint()
    place.leave()
    kept = f"{task}: it holds the only checkpoint of unfinished work"
    assert {conversation, task} <= sessions_after(29)
    assert sessions_after(31) & {conversation, task} == {task}
    assert not (place.root / ".context/pruned").exists()
    monkeypatch.undo()
    assert host.read().allowed


def test_a_later_checkpoint_that_git_brought_outweighs_the_journal(place):
    session = place.start()
    place.checkpoint("finished", "--done")
    place.leave()
    place.commit()
    other = place.clone("other")
    other.checkpoint("not after all", "--session", session)
    other.commit()
    place.pull(other)
    assert pruned(place) == set()
