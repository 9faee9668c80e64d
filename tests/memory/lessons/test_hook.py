"""Lessons through the real hook process."""

from tests.hook.test_imports import imported
from tests.host import Host
from tests.memory.lessons.desk import MIGRATE

TASK = "Fix the failing integration tests"


def test_distilling_is_silent_until_the_project_uses_it(desk):
    host = Host(desk.project)
    for _ in range(5):
        host.read()
    host.end()
    assert "distil" not in desk.cl("status") and desk.json("status")["distill"]["sessions"] == 1
    assert "distil" not in Host(desk.project).begin().context
    desk.cl("distill", "--seal-only")
    assert "1 session queued" in desk.cl("status")


def test_an_ended_session_is_queued_and_only_the_next_hears_of_it(desk):
    desk.cl("distill")
    host = Host(desk.project)
    for _ in range(5):
        host.read()
    host.end()
    assert "distilling" not in host.begin("resume").context
    assert "Queued for distilling: 1 earlier session" in Host(desk.project).begin().context
    assert "distilling" not in Host(desk.project).begin().context


def test_a_prompt_in_a_project_with_no_lessons_loads_nothing_of_them(desk):
    host = Host(desk.project)
    host.begin()
    stdin = '{"session_id": "%s", "prompt": "go"}' % host.host_id  # noqa: UP031
    loaded = " ".join(imported(desk.project, *host.argv("UserPromptSubmit")[3:], stdin=stdin))
    assert "memory.learning" in loaded
    assert not [name for name in ("lessons", "sqlite3", "yaml", "pydantic") if name in loaded]


def test_a_prompt_gets_one_offer_each_active_lesson_once_and_word_of_a_correction(desk):
    host, active = Host(desk.project), desk.active()
    offered = desk.add("Start the queue broker first")["id"]

    def prompt(text=TASK):
        return host.fire("UserPromptSubmit", prompt=text).context

    assert prompt("Paint the shed") == ""
    heard = prompt()
    assert f"cl lesson record {offered} adopt" in heard and MIGRATE in heard
    assert prompt() == "" and desk.show(active, "weight") == 2
    desk.add("Migrations now run by themselves", supersedes=active)
    assert f"disregard them: {active}" in prompt("Paint the shed")


def test_the_brief_takes_the_two_heaviest_that_fit_and_a_validation_bears_them_out(desk):
    lessons = [desk.active(f"Oil gear{n}", *["accepted"] * n) for n in range(3)]
    unrelated = desk.active("Sand the shed", "held", trigger="paint", when="painting")
    desk.project.write(
        ".context/config.yaml",
        "loop: {brief_bytes: 1500}\nworkers: [{id: fixer, validation_command: 'true'}]\n",
    )
    desk.cl("trust")
    started = desk.json(
        "session", "start", "--worker", "fixer", "--task", TASK + " and so on" * 200
    )
    desk.setenv(CL_SESSION_ID=started["session_id"])
    assert lessons[2] in desk.cl("brief") and desk.show(lessons[2], "weight") == 2
    host = Host(desk.project)
    for source in ("startup", "compact"):
        brief = host.begin(source).context
        assert [name in brief for name in (*lessons, unrelated)] == [False, True, True, False]
        assert len(brief.encode()) <= 1500
    assert [desk.show(name, "weight") for name in lessons] == [0, 1 + 2, 2 + 2]
    desk.cl("checkpoint", "--summary", "Fixed", "--done")
    assert [desk.show(name, "weight") for name in lessons] == [0, 3 + 3, 4 + 3]


def test_subagents_get_their_roles_lessons_and_their_outcomes_feed_back(desk):
    rows = desk.active("Lock rows in id order", role="database", trigger="deadlock")
    css = desk.active("Use the spacing tokens", role="frontend", trigger="margin")
    desk.project.write(".context/config.yaml", "schema_version: '0.1'\n")
    host = Host(desk.project)
    host.spawn("Add an index to the orders table")
    host.spawn("Make the modal responsive")
    agents = [{"agent_id": name, "agent_type": "general-purpose"} for name in "ab"]
    briefs = [host.fire("SubagentStart", **agent).context for agent in agents]
    assert [(rows in brief, css in brief) for brief in briefs] == [(True, False), (False, True)]
    host.bash("make css", **agents[1])
    host.finish("no rule", failed=True)
    for agent in agents:
        host.fire("SubagentStop", last_assistant_message="Here is my report.", **agent)
    assert [desk.show(name, "weight") for name in (rows, css)] == [2 + 1, 2]
    roles = desk.json("role", "list")["roles"]
    assert [(role["passed"], role["failed"]) for role in roles] == [(1, 0), (0, 1)]
    assert desk.json("role", "route", "add an orders table index")["matched_by"] == "learnt"


def test_a_handoff_gets_its_roles_lessons_and_its_last_validation_is_its_outcome(desk):
    lesson = desk.active("Lock rows in id order", role="database", trigger="deadlock")
    worker = desk.json("handoff", "issue", "--task", "Index the table", "--validate", "test -e ok")
    desk.setenv(CL_SESSION_ID=worker["session_id"])
    assert lesson in Host(desk.project).begin().context
    desk.cl("checkpoint", "--summary", "Tried", "--done", code=1)
    assert (desk.json("role", "show", "db")["failed"], desk.show(lesson, "weight")) == (1, 2)
    desk.project.write("ok")
    desk.cl("checkpoint", "--summary", "Done", "--done")
    role = desk.json("role", "show", "db")
    assert (role["passed"], role["failed"], desk.show(lesson, "weight")) == (1, 0, 5)


def test_what_an_agent_may_do(desk):
    lesson, host = desk.active(), Host(desk.project)
    ledger = desk.store / "ledger.jsonl"
    assert not host.call("Write", {"file_path": str(ledger), "content": ""}).allowed
    for command in [
        f"echo '{{}}' >> {ledger}",
        f"rm -r {desk.store}",
        f"touch {desk.store}/logs/forged.md",
        f"CL_LESSON_CLOCK=2040-01-01 cl lesson feedback {lesson} held",
        f"env -u CLAUDECODE cl lesson promote {lesson}",
        "cl distill timer on",
        "cl role export testing",
    ]:
        assert not host.bash(command).allowed, command
    assert host.bash(f"cat {ledger}; cl lesson record {lesson} adopt; cl role route x").allowed


def test_the_lessons_clock_has_no_say_in_a_lease(desk):
    desk.setenv(CL_SESSION_ID=desk.json("session", "start", "--minutes", "30")["session_id"])
    desk.at(day=9_999)
    assert Host(desk.project).read().allowed
    desk.setenv(CL_SESSION_ID=desk.json("session", "start", "--minutes", "0.0001")["session_id"])
    desk.at(day=-9_999)
    assert not Host(desk.project).read().allowed


def test_a_ledger_that_cannot_be_read_costs_only_the_lessons(desk):
    desk.active()
    (desk.store / "ledger.jsonl").write_text('{"format": 2}\n')
    host = Host(desk.project)
    assert "ContextGuard brief" in host.begin().context
    heard = host.fire("UserPromptSubmit", prompt=TASK)
    assert heard.allowed and "upgrade `cl`" in heard.to_user and host.read().allowed
