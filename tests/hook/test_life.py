"""A lease's life, through the installed hook."""

import json

import pytest
import yaml

from tests.host import Host

CHECKPOINT = 'cl checkpoint --summary "half way" --next "wire it in"'


def state(project):
    return project.json("status")["state"]


def test_from_active_through_wrap_up_and_closed_to_renewed(project, host):
    session = project.start("--tool-calls", "5")
    assert ["running low" in host.read().context for _ in range(5)] == [0, 0, 0, 1, 0]
    assert "[calls-spent]" in host.read().reason
    assert state(project) == "wrap_up"
    assert host.bash("cl status").allowed
    assert host.write(f".context/sessions/{session}/active/notes.yaml", "status: active").allowed
    assert "The lease has ended" in host.bash(CHECKPOINT).context
    refusal = host.read()
    assert "[lease-closed]" in refusal.reason
    assert refusal.ends_turn
    assert "cl lease renew" in host.fire("UserPromptSubmit", prompt="go on").to_user
    project.quick("lease", "renew", "--tool-calls", "2")
    assert [host.read().allowed for _ in range(3)] == [True, True, False]


def test_nothing_rides_along_with_wrap_up(project, host):
    project.start()
    project.quick("lease", "revoke")
    riders = ("; touch x", " && touch x", " > x", " $(touch x)", " `touch x`", "\ntouch x", " &")
    commands = [*(CHECKPOINT + rider for rider in riders), f"A=1 {CHECKPOINT}", f"./{CHECKPOINT}"]
    assert [command for command in commands if host.bash(command).allowed] == []
    assert {saved["saved_by"] for saved in project.documents("checkpoints")} == {"command"}
    assert host.bash("cl checkpoint --summary \"$(cat <<'EOF'\nlong; $(text)\nEOF\n)\"").allowed
    assert project.documents("checkpoints")[-1]["operator_summary"] == "long; $(text)"


def test_uncharged_calls_are_bounded(project, host):
    project.start("--read-only")
    reasons = [host.write("x").reason for _ in range(21)]
    assert "[read-only]" in reasons[19]
    assert "[lease-denials]" in reasons[20]
    assert [host.bash("cl brief").allowed for _ in range(11)] == [True] * 10 + [False]
    last = host.bash(CHECKPOINT)
    assert last.allowed
    assert last.ends_turn
    assert project.json("status")["usage"]["tool_calls"] == 0


def test_two_copies_of_the_hook_charge_and_log_once(project, host):
    session = project.start("--tool-calls", "1")
    assert all(host.read(tool_use_id="same").allowed for _ in range(2))
    for _ in range(2):
        host.finish("text")
    assert [entry["event"] for entry in project.journal(session)] == ["start", "call", "result"]


def test_a_mistyped_checkpoint_is_told_why_it_was_not_saved(project, host):
    assert "not saved. Missing option '--summary'" in host.bash("cl checkpoint --next x").context
    assert host.bash("cl checkpoint --help").raw == {}
    assert project.documents("checkpoints") == []


def test_a_required_capsule_blocks_until_its_own_advice_is_followed(project, host):
    project.configure(guard={"require_capsule": True})
    advice = host.read().reason.split("`")[1]
    assert host.bash(advice).allowed
    assert host.read().allowed


def test_a_stale_flag_set_by_hand_blocks_until_the_next_checkpoint(project, host):
    folder = f".context/sessions/{project.start()}/checkpoints"
    stale = "orchestrator: {context_risk: {checkpoint_stale: true}}\n"
    project.write(
        f"{folder}/chk-10.yml", f"checkpoint_id: chk-10\nparent_checkpoint_id: a\n{stale}"
    )
    project.write(f"{folder}/chk-9.yaml", "checkpoint_id: a\n")
    assert "[checkpoint-stale]" in host.read().reason
    host.bash(CHECKPOINT)
    assert host.read().allowed


def test_the_newest_handoff_binds(project, host):
    folder = f".context/sessions/{project.start()}/handoffs"
    project.write(f"{folder}/z.yaml", "created_at: 2020-01-01\nlease: {expires_at: 2020-01-02}")
    assert "[lease-expired]" in host.read().reason
    project.write(f"{folder}/a.yaml", "created_at: 2021-01-01\nlease: {max_tool_calls: 1}")
    assert [host.read().allowed for _ in range(2)] == [True, False]


def test_a_full_context_lifts_when_it_shrinks(project, host):
    project.start("--context-tokens", "1000")
    host.respond(1200)
    assert "[context-full]" in host.read().reason
    host.respond(300)
    assert host.read().allowed


@pytest.mark.parametrize(
    ("mode", "blocks", "drafts"),
    [(True, [1, 0, 0], 1), ("auto", [0, 0, 0], 1), (False, [0] * 3, 0)],
)
def test_stop_with_unsaved_work(project, host, mode, blocks, drafts):
    project.configure(loop={"checkpoint_on_stop": mode})
    host.read()
    assert host.stop().raw == {}
    host.write("out")
    assert [bool(host.stop().reason) for _ in range(3)] == blocks
    assert len(list(project.root.glob(".context/tmp/sessions/*/draft.yaml"))) == drafts
    assert project.documents("checkpoints") == []


def test_an_automatic_checkpoint_adds_to_the_written_one_without_secrets(project, host):
    key = "ghp_" + "a1B2c3D4e5" * 3 + "F6g7H8"
    host.bash(CHECKPOINT)
    host.write("late")
    host.bash("make deploy")
    host.finish(f"Exit code 2\nbad token {key} in {project.root}/x", failed=True)
    assert host.fire("PreCompact", trigger="auto").raw == {}
    host.stop(f"I used {key}.")
    host.end()
    written, automatic = project.documents("checkpoints")
    assert automatic["parent_checkpoint_id"] == written["checkpoint_id"]
    assert (automatic["operator_summary"], automatic["next_actions"]) == (
        "half way",
        ["wire it in"],
    )
    assert automatic["observed"]["files_changed"] == ["late"]
    assert "make deploy" not in yaml.safe_dump(automatic)  # commands stay on this machine
    assert "make deploy: Exit code 2" in project.cl("brief").stdout
    assert str(project.root) not in yaml.safe_dump(automatic)
    assert not any(key in p.read_text() for p in project.root.glob(".context/**/*") if p.is_file())


def test_a_session_that_only_looked_leaves_git_clean(project, host):
    host.begin()
    host.fire("UserPromptSubmit", prompt="What is this?")
    host.read()
    host.stop()
    host.end()
    assert project.git("status", "--porcelain") == ""


def test_a_new_conversation_hears_what_it_could_resume(project, host):
    project.configure(share="all")
    host.fire("UserPromptSubmit", prompt="Port the parser")
    host.write("out")
    assert "cl session resume s-" in Host(project).begin().context
    project.enter(project.json("session", "resume"))
    assert "Task: Port the parser" in Host(project).begin().context
    project.leave()
    assert "resumed in another session" in host.read().reason


def test_observe_mode_records_and_blocks_nothing(project, host):
    project.configure(guard={"mode": "observe"})
    session = project.start("--tool-calls", "1", "--read-only")
    assert all(host.bash(command).allowed for command in ("touch x", "git reset --hard"))
    calls = [entry for entry in project.journal(session) if entry["event"] == "call"]
    assert all(entry["would_block"] for entry in calls)
    assert {"calls-spent", "git-reset-hard"} <= set(calls[1]["rules"])


def test_a_worktree_shares_the_anchor_and_has_its_own_scope(project, host, tmp_path):
    project.configure(workers=[{"id": "default", "allowed_paths": ["src/"]}])
    project.git("worktree", "add", "-q", tmp_path / "tree")
    inside = {"cwd": str(tmp_path / "tree")}
    assert host.bash("touch src/a", **inside).allowed
    assert not host.bash("touch docs", **inside).allowed
    assert not (tmp_path / "tree/.context/tmp").exists()


def test_without_a_runtime_the_exit_code_decides(project):
    project.start("--read-only")
    write = json.dumps({"tool_name": "Write", "tool_input": {"file_path": "x"}})
    blocked = project.cl("hook", "pre_tool_use", stdin=write, code=2)
    assert json.loads(blocked.stdout) == {"decision": "block", "reason": blocked.stderr.strip()}
    assert project.cl("hook", "pre_tool_use", stdin=write.replace("Write", "Read")).stdout == ""
    assert project.cl("hook", "stop", stdin="").stdout == ""


@pytest.mark.parametrize("reports_usage", [True, False])
def test_a_codex_batch_is_one_refusal_from_the_first_response_on(project, reports_usage):
    codex, session = Host(project, "codex"), project.start("--tool-calls", "1")

    def record(kind, **payload):
        with codex.transcript.open("a") as rollout:
            rollout.write(json.dumps({"type": kind, "payload": payload}) + "\n")

    record("event_msg", type="task_started")
    assert codex.bash("ls").allowed
    for response in (1, 2):
        own, so_far = {"total_tokens": 10}, {"total_tokens": 10 * response}
        assert not any(codex.bash("ls").allowed for _ in range(2))
        if reports_usage:  # calls start while the response is still arriving
            record("token_usage_record", usage=own, thread_token_usage=so_far)
        assert not codex.bash("ls").allowed
        assert project.journal(session)[-1]["totals"]["refusals"] == response
        info = {"last_token_usage": own, "total_token_usage": so_far}
        record("event_msg", type="token_count", info=info if reports_usage else None)
