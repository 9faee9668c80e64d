import re
import shutil

import pytest

from tests.views.many import add_chain


def edges(place):
    return {(e["from"], e["relation"], e["to"]) for e in place.json("graph")["edges"]}


def by_hand(place, session, **checkpoints):
    for name, parent in checkpoints.items():
        text = f"checkpoint_id: {name}\nparent_checkpoint_id: {parent}\n"
        place.write(f".context/sessions/{session}/checkpoints/{name}.yaml", text)


def test_ordinary_use_shows_every_document_and_no_problem(place):
    first = place.start("--task", "port the parser")
    one, two = place.checkpoint("one"), place.checkpoint("two")
    worker = place.json("handoff", "issue", "--task", "find the callers")
    place.cl("checkpoint", "--summary", "found", "--done", "--session", worker["session_id"])
    place.cl("lease", "renew", "--minutes", "5")
    place.cl("session", "end")
    last = place.documents("checkpoints", first)[-1]["checkpoint_id"]  # with the worker's result
    second = place.resume()
    three = place.checkpoint("three")
    assert edges(place) >= {
        (one, "continued", two),
        (last, "continued", three),
        (last, "resumed", second),
        (two, "source", worker["handoff_id"]),
        (first, "issued", worker["session_id"]),
        (second, "holds", three),
    }
    graph, tree = place.json("graph"), place.cl("graph").stdout.splitlines()
    assert graph["forks"] == graph["problems"] == []
    documents = [p for p in place.root.glob(".context/[sa]*/**/*.yaml") if "@" not in p.name]
    assert len(tree) == len(graph["nodes"]) == len(documents)
    assert f"session {second} (resumes {first})" in tree
    assert any(re.fullmatch(f"[├└]─ session {worker['session_id']}", line) for line in tree)
    place.cl("check")


def test_users_text_stays_text(place):
    place.start()
    place.checkpoint('"]; click n0 call x() %% <b>`a`</b> \x1b[2J\n--> end #35;')
    assert "\x1b" not in place.cl("graph").stdout
    node = r'  n\d+[\[(>]+"(?:[\w .,()-]|#\d+;)*"[\])]+'
    edge = r"  n\d+ (?:-\.-|-->\|\w+\|) n\d+"
    head, *lines = place.cl("graph", "--mermaid").stdout.splitlines()
    assert head == "flowchart TD"
    assert len(lines) == 5
    assert all(re.fullmatch(f"{node}|{edge}", line) for line in lines)


def test_a_deleted_ancestor_dangles(place):
    first = place.start()
    checkpoint = place.checkpoint()
    place.resume()
    shutil.rmtree(place.root / ".context/sessions" / first)
    report = place.cl("check", code=1).stdout
    assert f"resumed_from is a dangling link: no session is named {first}" in report
    assert f"no checkpoint is named {checkpoint}" in report


@pytest.mark.parametrize("links", [{"a": "a"}, {"a": "c", "b": "a", "c": "b"}])
def test_a_cycle_is_found_once_and_still_drawn(place, links):
    by_hand(place, "s", **links)
    [problem] = place.json("check", code=1)["problems"]
    assert "cycle: " + " -> ".join([*links, "a"]) in problem
    assert len(place.cl("graph").stdout.splitlines()) == len(links) + 1


def test_sessions_that_resume_each_other_are_a_cycle(place):
    for name, other in ("ab", "ba"):
        place.write(f".context/sessions/{name}/session.yaml", f"resumed_from: {other}\n")
    assert "cycle" in place.cl("check", code=1).stdout
    assert len(place.cl("graph").stdout.splitlines()) == 2


def test_ids_that_repeat_between_sessions_are_no_fork(place):
    for session in ("s1", "s2"):
        by_hand(place, session, a="", b="a")
    graph = place.json("graph")
    assert len({node["id"] for node in graph["nodes"]}) == 6
    assert graph["forks"] == graph["problems"] == []


def test_a_broken_file_is_reported_once(place):
    by_hand(place, "s", b="a")
    place.write(".context/sessions/s/checkpoints/first.yaml", "checkpoint_id: a\ndone: [\n")
    [problem] = place.json("check", code=1)["problems"]
    assert "first.yaml" in problem


def test_a_long_chain_stays_flat(place):
    for number in range(1_100):
        earlier = f"resumed_from: s{number - 1}\n" if number else ""
        place.write(f".context/sessions/s{number}/session.yaml", earlier)
    lines = place.cl("graph").stdout.splitlines()
    assert [line.split()[1] for line in lines] == [f"s{number}" for number in range(1_100)]


def test_a_long_chain_is_read_past_a_broken_checkpoint(place):
    add_chain(place, 40)
    place.write(f".context/sessions/{place.env['CL_SESSION_ID']}/checkpoints/x.yaml", "done: [")
    alone = place.json("check", code=1), place.json("graph")
    assert len(alone[0]["problems"]) == 1 and alone[1]["forks"] == []
    assert len(place.json("report")["lineage"]) == 41
