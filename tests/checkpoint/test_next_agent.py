"""What the next agent is told, after work that went through the hook."""

import json
import shutil

import pytest

from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.io.files import write_state
from context_lifecycle.models.run import Checked, CycleRecord, RunRecord
from context_lifecycle.session.runs import save_run
from tests.host import Host
from tests.project import DATA
from tests.workplace import project as project


def brief(project, *flags):
    return project.json("brief", *flags)["brief"]


def start_validated(project):
    project.configure(workers=[{"id": "default", "validation_command": "true"}])
    project.cl("trust")
    return project.start()


def says(host, *blocks):
    usage = {"input_tokens": 1}
    message = {"id": str(blocks), "usage": usage, "content": list(blocks)}
    with host.transcript.open("a") as file:
        file.write(json.dumps({"type": "assistant", "message": message}) + "\n")


def test_after_a_crash_in_the_middle_of_an_edit(project):
    host = Host(project)
    project.start("--task", "Port the parser")
    host.fire("UserPromptSubmit", prompt="Use the new API. " * 60 + "Never touch core.py.")
    says(host, {"type": "text", "text": "My plan:\n1. split the lexer\n2. port the tests"})
    host.bash("pytest -q")
    host.finish("banner\n" * 400 + "FAILED test_lex\n2 failed in 0.1s", failed=True)
    says(host, {"type": "text", "text": "Now the lexer."})
    host.write("lexer.py", "def lex(:\n")
    with host.transcript.open("a") as file:
        file.write('{"type": "assistant", "mess')
    live = brief(project)
    project.resume()
    project.commit()
    here = (live, brief(project))
    for told in here:
        assert "Never touch core.py." in told and "`pytest -q` failed" in told
    elsewhere = brief(project.clone("other"), "--session", project.env["CL_SESSION_ID"])
    assert "core.py" not in elsewhere and "pytest -q" not in elsewhere
    for told in (*here, elsewhere):
        assert "Task: Port the parser" in told
        assert "plan: My plan:\n1. split the lexer" in told and "words: Now the lexer." in told
        assert "lexer.py does not parse as Python" in told
        assert "(Files were edited after it.) `" in told and "2 failed" in told


def test_what_the_run_found_between_cycles(project):
    first = project.start("--task", "Port the parser")
    project.checkpoint("Swapped the lexer for a regex")
    second = project.resume()
    undone = CycleRecord(
        number=2,
        session_id=first,
        ended="exited",
        kept=False,
        summary="Swapped the lexer for a regex",
        files=["lexer.py"],
        gate_output="noise\n" * 900 + "FAILED test_nesting",
    )
    cycles = [CycleRecord(ended="exited", commit_refusal="pre-commit: line too long"), undone]
    run = RunRecord(run_id="run-1", max_cycles=5, gate_command="pytest", validation_command="make")
    run.now = Checked(gate="passed", validation="failed", validation_output="3 modules remain")
    run.name, run.anchor, run.cycles = "port", str(project.root), [*cycles, CycleRecord(number=3)]
    with project.inside():
        save_run(run)
        write_state(SessionPaths(run.anchor, second).run_link, {"name": "port", "run_id": "run-1"})
    told = brief(project)
    assert "Cycle 2's changes to lexer.py are undone. It tried: Swapped the lexer" in told
    assert "FAILED test_nesting" in told and "Summary: (This work was rolled back" in told
    assert "Gate: `pytest` passed." in told and "`make` failed. 3 modules remain" in told
    assert "pre-commit: line too long" in told


def test_no_result_or_warning_is_dropped_unsaid(project):
    session = project.start()
    results = [{"worker_id": f"w{n}", "summary": "x" * 1900, "timestamp": ""} for n in range(200)]
    pending = "".join(json.dumps(result) + "\n" for result in results)
    project.write(f".context/tmp/sessions/{session}/outputs.jsonl", pending)
    for batch in range(3):
        project.checkpoint("so far", *(f"--avoid=trap {batch}.{n}" for n in range(90)))
    project.resume()
    full, short = brief(project, "--full"), brief(project)
    assert "trap 0.0\n" in full and "trap 2.89" in short
    assert f"checkpoints: {200 - full.count(': xxx')} older worker results" in full
    assert f"do not retry ({270 - short.count('- trap')} of 270)" in short


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_checkpoint_that_git_had_set_aside(project, is_committed):
    project.start()
    if is_committed:
        project.checkpoint("first")
        project.commit()
    project.checkpoint("found the race", "--avoid", "sleeping", "--next", "add a lock")
    project.git("stash", "-uq")
    project.checkpoint("looked at main")
    project.checkpoint("looked again")
    assert "found the race" in brief(project)
    project.git("stash", "pop", "-q")
    for _ in range(3):
        told = brief(project)
        assert "Summary: looked again" in told and "- sleeping" in told
        assert "found the race | Next: add a lock" in told
        project.resume()


def test_checkpoints_never_rewrite_a_tracked_file(project):
    start_validated(project)
    project.checkpoint("one", "--avoid", "a")
    project.commit()
    project.checkpoint("two", "--avoid", "b")
    project.cl("capsule", "update", "--phase", "fixing")
    project.checkpoint("three", "--done")
    assert {line[:2] for line in project.git("status", "--porcelain").splitlines()} == {"??"}
    [capsule] = project.json("capsule", "list")
    assert (capsule["status"], capsule["current_phase"]) == ("resolved", "fixing")
    assert capsule["exclusions"]["retry_forbidden"] == ["a", "b"]
    project.cl("check")


def test_a_capsule_that_is_kept_by_hand_still_counts(project):
    file = f".context/sessions/{project.start()}/active/notes.yaml"
    project.write(file, "capsule_id: notes\nstatus: active\ncurrent_phase: reading")
    project.checkpoint("one", "--avoid", "sleeping")
    project.write(file, "capsule_id: notes\nstatus: active\ncurrent_phase: writing")
    for _ in range(2):
        assert "Phase: writing" in brief(project) and "- sleeping" in brief(project)
        project.checkpoint("two")


@pytest.mark.parametrize("lease", [(), ("--task", "Port the parser")])
def test_a_new_prompt_after_clear_replaces_the_task(project, lease):
    host = Host(project)
    project.start("--tool-calls", "9", *lease)
    host.fire("UserPromptSubmit", prompt="Port the parser")
    host.read()
    project.checkpoint("half a parser", "--next", "port the lexer")
    for prompt, stays in (("Please go on.", True), ("Write the changelog", False)):
        assert "port the lexer" in host.begin("clear").context
        host.fire("UserPromptSubmit", prompt=prompt)
        told = brief(project)
        assert ("parser" in told, "lexer" in told, "8 tool calls" in told) == (stays, stays, True)
    host.fire("UserPromptSubmit", prompt="In English")
    project.resume()
    assert "Task: Write the changelog" in brief(project) and "parser" not in brief(project)


def test_edits_after_done_make_it_unfinished_in_a_clone_too(project):
    host, session = Host(project), start_validated(project)
    host.write("a.py")
    project.checkpoint("all", "--done")
    host.bash("./commit.sh")
    project.commit()
    assert not host.finish().context and project.json("status")["done"]
    assert "the task is unfinished" in host.write("a.py", "y\n").context
    project.commit()
    for place in (project, project.clone("other")):
        assert not place.json("status", "--session", session)["done"]
        assert "passed" not in brief(place, "--session", session)
        place.leave()
        assert place.json("session", "resume")["resumed_from"] == session


def test_a_checkpoint_has_a_snapshot_and_counts_every_changed_file(project):
    host = Host(project)
    project.start()
    host.respond(1_000_000, model="claude-sonnet-4-5")
    host.write("README.md", "changed\n")
    first = project.checkpoint()
    host.write("README.md", "# app\n")
    host.bash("./generate.sh")
    for number in range(305):
        project.write(f"out/{number}.txt", "x")
    host.finish()
    project.checkpoint()
    seen = project.documents("checkpoints")[-1]["observed"]
    assert (len(seen["files_changed"]), seen["unlisted_files"]) == (300, 5)
    assert "README.md" not in seen["files_changed"] and "(305 in all" in brief(project)
    assert seen["usage"]["tokens"] == 1_000_000 and seen["usage"]["usd"] >= 3
    project.cl("undo", "--to", first)
    assert (project.root / "README.md").read_text() == "changed\n"
    assert "Undone since that checkpoint" in brief(project)


def test_stored_versions_of_a_capsule_still_open(project):
    stored = DATA / "formats/capsule-versions-1/sessions"
    shutil.copytree(stored, project.root / ".context/sessions")
    project.resume()
    assert "- Sleeping\n- The regex lexer\nNext actions:\n- Wire it in" in brief(project)


@pytest.mark.parametrize("is_in_transcript", [True, False])
@pytest.mark.parametrize(
    ("tool", "given"),
    [
        ("TodoWrite", {"todos": [{"content": "split the lexer", "status": "pending"}]}),
        ("ExitPlanMode", {"plan": "split the lexer"}),
        ("TaskCreate", {"subject": "split the lexer"}),
    ],
)
def test_a_to_do_list_is_the_plan_until_a_checkpoint(project, tool, given, is_in_transcript):
    host = Host(project)
    project.start()
    if is_in_transcript:
        says(host, {"type": "tool_use", "name": tool, "input": given})
    else:
        host.call(tool, given)
    host.write("a")
    assert "split the lexer" in brief(project)
    project.checkpoint()
    assert "split the lexer" not in brief(project)
