"""Subagents, however they are launched, through the installed hook."""


def started(host, agent_id, agent_type="general-purpose"):
    agent = {"agent_id": agent_id, "agent_type": agent_type}
    return agent, host.fire("SubagentStart", **agent)


def test_an_agent_that_starts_past_the_limit_can_do_nothing(project, host):
    project.start("--subagents", "1")
    first, second = started(host, "a")[0], started(host, "b")[0]
    assert host.read(**first).allowed
    assert "[subagents-spent]" in host.read(**second).reason
    assert "[subagents-spent]" in host.spawn(**first).reason
    assert project.json("status")["usage"]["subagents"] == 1


def test_codexs_ordinary_subagents_are_not_taken_for_the_default_worker(host):
    assert host.spawn(**started(host, "a", "default")[0]).allowed


def test_a_spawn_that_never_ran_gives_its_place_back(project, host):
    project.start("--subagents", "1")
    assert host.spawn().allowed
    host.fire("PostToolBatch", tool_calls=[host.last_call])
    assert host.spawn().allowed
    host.finish("No such agent type.", failed=True)
    assert [host.spawn().allowed for _ in range(2)] == [True, False]


def test_a_worker_has_its_own_terms_inside_its_parents(project, host):
    worker = {"id": "fixer", "max_tool_calls": 1, "allowed_paths": ["src/", "docs/"]}
    project.configure(workers=[{"id": "default"}, worker])
    project.start("--forbid", "docs/")
    agent, brief = started(host, "a", "fixer")
    assert "1 tool call" in brief.context
    assert "[worker-cannot-spawn]" in host.spawn(**agent).reason
    verdicts = [host.write(name, **agent).allowed for name in ("x", "docs/x", "src/x", "src/y")]
    assert verdicts == [False, False, True, False]
    assert host.write("x").allowed


def test_a_subagents_checkpoint_neither_closes_nor_completes_its_parent(project, host):
    project.start("--tool-calls", "1")
    agent = started(host, "a")[0]
    host.read(**agent)
    words = ("checkpoint", "--summary", "found", "--done")
    assert host.bash(" ".join(["cl", *words]), **agent).allowed
    project.quick(*words)
    status = project.json("status")
    assert (status["state"], status["done"]) == ("wrap_up", False)
    [saved] = project.documents("checkpoints")
    assert saved["latest_worker_outputs"][0]["summary"] == "found"
