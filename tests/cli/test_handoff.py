"""`cl handoff`, and the validation that `cl checkpoint --done` runs."""

DONE = ("checkpoint", "--summary", "fixed", "--done")
AGENT = {"CLAUDECODE": "1"}


def issue(project, *flags, **options):
    return project.json("handoff", "issue", "--task", "Fix it", *flags, **options)


def test_a_worker_starts_from_its_issuers_capsule_and_reports_back(project, host):
    parent = project.start("--tool-calls", "5", "--allow", "src/")
    checkpoint = project.json("checkpoint", "--summary", "s", "--avoid", "the cache")
    more = project.quick("handoff", "issue", "--task", "x", "--tool-calls", "6", code=1)
    assert "lease.max_tool_calls" in more.stderr
    issued = issue(project, "--expected-output", "A patch", "--escalate-after", "1 failure")
    handoff = project.json("handoff", "show", issued["handoff_id"])
    assert handoff["source_checkpoint_id"] == checkpoint["checkpoint_id"]
    project.enter(issued)
    brief = host.begin().context
    for fact in ("Task: Fix it", "A patch", "- the cache", "Write only in src/", "5 tool calls"):
        assert fact in brief
    host.bash("pytest")
    host.finish("Exit code 1", failed=True)
    assert "hand back" in host.read().context
    project.quick(*DONE)
    project.quick("lease", "revoke", "--session", parent)
    assert "was revoked" in host.read().reason
    assert project.json("status", "--session", parent)["usage"]["tool_calls"] == 2
    assert "fixed" in project.quick("brief", "--session", parent).stdout


def test_a_resumed_worker_stays_under_its_issuer(project, host):
    project.start("--tool-calls", "2")
    project.enter(issue(project))
    host.read()
    project.enter(project.json("session", "resume"))
    assert [host.read().allowed for _ in range(2)] == [True, False]
    project.enter(project.json("session", "resume"))  # the issuer has run out, so it lets go
    assert host.read().allowed


def test_done_needs_the_validation_to_pass(project, host):
    check = project.write("check.sh", "echo no marker >&2; test -e marker")
    check.chmod(0o755)
    project.enter(issue(project, "--validate", str(check)))
    assert project.json("handoff", "show")["validation_command"] == "./check.sh"
    assert "no marker" in project.quick(*DONE, code=1).stderr
    assert [saved["done"] for saved in project.documents("checkpoints")] == [False]
    project.write("marker")
    assert "only once the command has run" in host.bash(" ".join(["cl", *DONE])).context
    assert not project.json("status")["done"]
    assert project.json(*DONE)["done"]
    assert [saved["done"] for saved in project.documents("checkpoints")] == [False, True]


def test_a_command_from_a_file_runs_only_once_trusted_and_within_its_limit(project):
    terms = {"validation_command": "touch ran; sleep 60", "validation_timeout_seconds": 0.5}
    project.configure(workers=[{"id": "default", **terms}])
    project.start()
    assert "cl trust" in project.quick(*DONE, code=1).stderr
    assert not (project.root / "ran").exists()
    assert "touch ran; sleep 60" in project.quick("trust").stdout
    assert "timed out" in project.quick(*DONE, code=1).stderr
    project.quick("trust", "--revoke")
    assert "cl trust" in project.quick(*DONE, code=1).stderr


def test_an_agents_validation_passes_the_guards_of_whoever_runs_it(project):
    project.start("--forbid", "infra/")
    flags = ("handoff", "issue", "--task", "x", "--validate", "touch infra/x")
    assert "[forbidden-path]" in project.quick(*flags, env=AGENT, code=1).stderr
    project.enter(issue(project, "--read-only", "--validate", "touch out", env=AGENT))
    project.quick("trust")
    assert "[read-only]" in project.quick(*DONE, code=1).stderr
    assert not (project.root / "out").exists()
