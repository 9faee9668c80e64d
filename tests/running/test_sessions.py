"""Which session `cl run` works in, and who may choose it."""

SHOWS_SESSION = ("--", "sh", "-c", 'echo "$CL_SESSION_ID"')
BY_HAND = "task_description: written by hand\nlease:\n  max_minutes: 5\n"


def test_it_joins_the_shells_session_unless_a_new_lease_is_asked_for(project):
    session = project.start("--minutes", "5")
    assert project.cl("run", *SHOWS_SESSION).stdout.strip() == session
    assert project.cl("run", "--minutes", "1", *SHOWS_SESSION).stdout.strip() != session
    project.cl("lease", "revoke")
    assert "--resume" in project.cl("run", *SHOWS_SESSION, code=125).stderr


def test_an_agent_runs_only_what_it_or_its_workers_issued(project):
    foreign = project.json("handoff", "issue", "--task", "the user's")
    project.start()
    project.env |= {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "parent", "CLAUDE_PID": "1"}
    own = project.json("handoff", "issue", "--task", "mine")
    deeper = project.json("handoff", "issue", "--task", "its", "--session", own["session_id"])
    project.write("free.yaml", BY_HAND)
    for args in (
        ["--minutes", "99"],
        ["--handoff", foreign["handoff_id"]],
        ["--handoff", "free.yaml"],
        ["--handoff", own["handoff_id"], "--cycles", "2"],
    ):
        assert "An agent may" in project.cl("run", *args, "--", "true", code=125).stderr
    variables = project.cl("run", "--handoff", deeper["handoff_id"], "--", "env").stdout
    assert f"CL_SESSION_ID={deeper['session_id']}" in variables
    assert "CLAUDE" not in variables


def test_a_handoffs_own_call_limit_is_refused_without_hooks(project):
    project.start()
    issued = project.json("handoff", "issue", "--task", "small", "--tool-calls", "5")
    refused = project.cl("run", "--handoff", issued["handoff_id"], "true", code=125)
    assert "cannot enforce max_tool_calls on" in refused.stderr


def test_a_handoff_written_by_hand_runs(repo):
    repo.write("job.yaml", "\ufeff" + BY_HAND.replace("\n", "\r\n"))
    repo.write(".context/sessions/night/handoffs/fix.yml", BY_HAND)
    for name in ("job.yaml", "fix"):
        brief = repo.cl("run", "--handoff", name, "--", "cat", "{brief}").stdout
        assert "written by hand" in brief and "minutes left" in brief
    assert "session night" in brief
    repo.write("other.yaml", "name: not a handoff")
    assert "states no task" in repo.cl("run", "--handoff", "other.yaml", "true", code=125).stderr
    repo.write("old.yaml", "lease: {expires_at: 2020-01-01T00:00:00Z}")
    assert "has expired" in repo.cl("run", "--handoff", "old.yaml", "true", code=125).stderr
