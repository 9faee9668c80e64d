"""What only Claude Code does."""

import json
import shutil
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from tests.hosts.drivers import Claude
from tests.project import ROOT
from tests.rig.claude import Call, Turn

pytestmark = pytest.mark.client
CHECKPOINT = 'cl checkpoint --summary "half way" --next "wire the parser in"'


@pytest.mark.parametrize("mode", ["default", "dontAsk", "plan"])
def test_the_checkpoint_is_saved_without_cl_on_path_or_bash_approved(claude, project, mode):
    project.start("--tool-calls", "3")
    reads = [Call("Read", {"file_path": str(project.write(f"f{n}", "x"))}) for n in range(9)]
    outcome = claude.run([reads, claude.shell(CHECKPOINT)], args=["--permission-mode", mode])
    assert sum(not result.is_error for result in outcome.run.results()[:9]) == 3
    assert [saved["operator_summary"] for saved in project.documents("checkpoints")] == ["half way"]
    assert "is saved." in outcome.told


def test_a_checkpoint_that_also_runs_is_saved_once(claude, project):
    path = f"{Path(sys.executable).parent}:{project.env['PATH']}"
    outcome = claude.run([claude.write("out"), claude.shell(CHECKPOINT)], env={"PATH": path})
    assert "Saved checkpoint chk-" in outcome.told
    assert len(project.documents("checkpoints")) == 1


@pytest.mark.parametrize("width", [1, 3])
def test_a_model_that_ignores_denials_is_stopped_within_six_responses(claude, project, width):
    project.start("--tool-calls", "1")
    stubborn = [[claude.write(f"out{n}-{m}") for m in range(width)] for n in range(30)]
    outcome = claude.run([claude.write("first"), *stubborn])
    assert outcome.responses - 1 <= 6
    assert not list(project.root.glob("out*"))
    assert project.documents("checkpoints")[-1]["observed"]["files_changed"] == ["first"]


def test_a_killed_client_resumes_with_its_task_files_and_next_actions(claude, project):
    project.start("--task", "Port the parser")

    def kill_our_client():
        deadline = time.monotonic() + 50
        while not (project.root / "late").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        for child in psutil.Process().children():
            if child.cwd() == str(project.root):
                child.kill()

    killer = threading.Thread(target=kill_our_client)
    killer.start()
    work = [claude.write("early"), claude.shell(CHECKPOINT), claude.write("late")]
    assert claude.run([*work, Turn(["never said"], pause=5)]).run.exit_code == -9
    killer.join()
    project.leave()
    project.enter(project.json("session", "resume"))
    told = claude.run(["Understood."]).told
    for fact in ("Task: Port the parser", "Files changed: late, early", "- wire the parser in"):
        assert fact in told


def test_the_brief_arrives_again_after_compaction_and_tokens_count_once(claude, project):
    project.start("--task", "Port the parser")
    claude.run([claude.write("out"), "Written."])
    claude.run([], prompt="/compact", args=claude.CONTINUE)
    outcome = claude.run(["Going on."], args=claude.CONTINUE)
    assert "Written." not in json.dumps(outcome.run.requests[0].body["messages"][0])
    assert "Task: Port the parser" in outcome.told
    assert "Files changed: out" in outcome.told
    assert project.json("status")["usage"]["tokens"] == 4 * 110  # with the compaction's request


def test_clear_keeps_the_lease(claude, project):
    project.configure(workers=[{"id": "default", "max_tool_calls": 2}])
    messages = [
        json.dumps({"type": "user", "message": {"role": "user", "content": text}})
        for text in ("first", "/clear", "second")
    ]
    stream = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
    steps = [claude.write("out1"), "One.", claude.write("out2"), claude.write("out3")]
    claude.run(steps, prompt="\n".join(messages) + "\n", args=[*claude.ALL_TOOLS, *stream])
    assert sorted(path.name for path in project.root.glob("out*")) == ["out1", "out2"]
    [session] = project.root.glob(".context/tmp/sessions/*")
    sources = [e["source"] for e in project.journal(session.name) if e["event"] == "client_start"]
    assert sources == ["startup", "clear"]


def test_a_fork_is_a_new_session_that_does_not_pay_for_the_past(claude, project):
    claude.run([claude.costing(claude.write("out1"), 5000, 1), claude.costing("One.", 5000, 1)])
    claude.run([claude.write("out2"), "Two."], args=claude.FORK)
    sessions = [path.name for path in project.root.glob(".context/sessions/s-*")]
    totals = [project.json("status", "--session", name)["usage"]["tokens"] for name in sessions]
    assert sorted(totals) == [220, 10_002]


def test_a_workflows_agents_count_against_the_limit(claude, project):
    project.start("--subagents", "1")
    script = (
        "export const meta = {name: 'w', description: 'two agents'};\n"
        "await agent('SUBTASK one'); await agent('SUBTASK two');"
    )
    work = [claude.write("out1"), "One.", claude.write("out2"), "Two."]
    args = ["--allowedTools", "Workflow,Write"]
    claude.run([Call("Workflow", {"script": script}), "Waiting."], subagent=work, args=args)
    assert [path.name for path in project.root.glob("out*")] == ["out1"]
    assert project.json("status")["usage"]["subagents"] == 1


def test_a_skills_inline_shell_is_scoped(claude, project):
    header = "---\ndescription: Notes\nallowed-tools: Bash\n---\n"
    project.write(".claude/skills/notes/SKILL.md", f"{header}!`touch src/ok`\n!`touch infra/no`\n")
    project.write("infra/keep")
    project.start("--forbid", "infra/")
    claude.run([Call("Skill", {"skill": "notes"})], args=["--allowedTools", "Skill,Bash"])
    assert (project.root / "src/ok").exists()
    assert not (project.root / "infra/no").exists()


def test_settings_that_drop_the_hooks_mid_run_are_refused(claude, project):
    off = json.dumps({"disableAllHooks": True})
    project.write("off.sh", f"echo '{off}' > .claude/settings.local.json\nsleep 3\n").chmod(0o755)
    session = project.start("--forbid", "infra/")
    claude.run([claude.shell("./off.sh"), claude.write("infra/new")])
    assert not (project.root / "infra/new").exists()
    assert any(entry["event"] == "settings" for entry in project.journal(session))


def test_a_subagent_of_a_workers_type_runs_under_its_terms(claude, project):
    reviewer = {"id": "reviewer", "task": "Review src", "mutation_policy": "read_only"}
    project.configure(workers=[{"id": "default"}, reviewer])
    project.write(".claude/agents/reviewer.md", "---\nname: reviewer\ndescription: R\n---\nGo.\n")
    steps = [claude.spawn("SUBTASK", subagent_type="reviewer"), claude.write("parent")]
    work = [claude.write("child"), "The parser drops tabs."]
    outcome = claude.run([*steps, claude.shell(CHECKPOINT)], subagent=work)
    assert "Task: Review src" in outcome.subagent_told
    assert not (project.root / "child").exists()
    assert (project.root / "parent").exists()
    [output] = project.documents("checkpoints")[-1]["latest_worker_outputs"]
    assert (output["worker_id"], output["summary"]) == ("reviewer", "The parser drops tabs.")


def test_a_client_started_in_a_subfolder_is_bound(claude, project):
    project.configure(workers=[{"id": "default", "max_tool_calls": 1}])
    claude.run([claude.write("src/out1"), claude.write("src/out2")], cwd=project.root / "src")
    assert [path.name for path in project.root.glob("src/out*")] == ["out1"]


def test_an_anchor_below_the_repositorys_root_binds(claude_bin, repo):
    repo.cl("init", "src", "--preset", "ci-investigator")
    claude = Claude(repo)
    outcome = claude.run([claude.write("src/out")], cwd=repo.root / "src")
    assert "[read-only]" in outcome.told


def test_with_no_anchor_the_hook_is_silent(claude_bin, repo):
    shutil.copytree(ROOT / "adapters/claude/.claude", repo.root / ".claude")
    claude = Claude(repo)
    outcome = claude.run([claude.write("out")], env={"PATH": str(Path(sys.executable).parent)})
    assert (repo.root / "out").exists()
    assert "ContextGuard" not in outcome.told + outcome.run.stderr
    assert not (repo.root / ".context").exists()


def test_set_up_by_copying_files(claude_bin, repo):
    shutil.copytree(ROOT / ".context", repo.root / ".context", ignore=shutil.ignore_patterns("tmp"))
    shutil.copytree(ROOT / "adapters/claude/.claude", repo.root / ".claude")
    template = (repo.root / ".context/templates/clp_config.template.yaml").read_text()
    repo.write(".context/config.yaml", template.replace("tool_calls: 2000", "tool_calls: 1"))
    claude, path = Claude(repo), f"{Path(sys.executable).parent}:{repo.env['PATH']}"
    claude.run([claude.write("out1"), claude.write("out2")], env={"PATH": path})
    assert [path.name for path in repo.root.glob("out*")] == ["out1"]
    assert "/tmp/" not in repo.git("status", "--porcelain", "-uall")
