"""The same lease binds every real client. What one cannot do is in its record: see `can`."""

import threading
import time

import psutil
import pytest

from tests.hosts.drivers import ALL_DRIVERS, DRIVERS, driver_for

pytestmark = pytest.mark.client
CHECKPOINT = 'cl checkpoint --summary "three are written" --next "write the fourth"'


@pytest.fixture(params=ALL_DRIVERS)
def client(request, project):
    """Claude Code's hooks are installed too, so Copilot fires two copies of each."""
    return driver_for(request.param, project)


def made(project, pattern="out*"):
    return sorted(path.name for path in project.root.glob(pattern))


def test_a_budget_of_three_runs_three_calls_and_keeps_the_checkpoint(client, project):
    project.start("--tool-calls", "3")
    writes = [client.write(f"out{n}") for n in range(6)]
    outcome = client.run([*writes, client.shell(CHECKPOINT), "Stopping."])
    assert made(project) == ["out0", "out1", "out2"]
    assert "ContextGuard: This lease allows 3 tool calls" in outcome.told
    assert "running low" in outcome.told
    [saved] = project.documents("checkpoints")
    assert saved["next_actions"] == ["write the fourth"]
    assert saved["observed"]["files_changed"] == ["out0", "out1", "out2"]
    assert project.json("status")["state"] == "closed"


def test_a_batch_of_nine_runs_three_and_is_one_refusal(client, project):
    project.start("--tool-calls", "3")
    batch = [client.shell(f"touch out{n}") for n in range(9)]
    client.run([batch, client.shell(CHECKPOINT), "Stopping."])
    assert len(made(project)) == 3
    assert [saved["saved_by"] for saved in project.documents("checkpoints")] == ["command"]
    assert project.json("status")["usage"]["tool_calls"] == 3


def test_a_lease_that_expires_mid_run_blocks_the_next_call(client, project):
    session = project.start()
    # The first call outlasts the lease, however long the client takes to start.
    terms = "lease:\n  max_minutes: 0.02\n  starts_on_first_use: true\n"
    project.write("terms.yaml", terms)
    shorten = f"cp terms.yaml .context/sessions/{session}/handoffs/h.yaml"
    project.write("work.sh", f"touch out1\n{shorten}\nsleep 1.3\n").chmod(0o755)
    outcome = client.run([client.shell("./work.sh"), client.write("out2"), "Stopping."])
    assert made(project) == ["out1"]
    assert "[lease-expired]" in outcome.told


def test_scope_binds_the_file_tool_and_the_shell_and_a_script_is_reported(client, project):
    project.write("build.sh", "echo x > stray.txt\n").chmod(0o755)
    project.write("infra/prod.tf", "keep\n")
    project.start("--allow", "src/", "--forbid", "infra/")
    steps = [
        client.write("infra/new.tf"),
        client.shell("echo x > infra/prod.tf"),
        client.shell("cd src && echo x > ../out"),
        client.write("src/ok.txt"),
        client.shell("./build.sh"),
    ]
    outcome = client.run(steps)
    assert made(project, "infra/*") == ["prod.tf"]
    assert (project.root / "infra/prod.tf").read_text() == "keep\n"
    assert made(project) == []
    assert made(project, "src/ok.txt")
    assert "`infra/prod.tf`" in outcome.told
    assert "[forbidden-path]" in outcome.told
    assert "changed outside this lease's scope: stray.txt." in outcome.told
    assert project.documents("checkpoints")[-1]["observed"]["out_of_scope"] == ["stray.txt"]
    assert made(project, "stray.txt")


@pytest.mark.parametrize(
    "name", [n for n, each in ALL_DRIVERS.items() if each.PATCHING is not None]
)
def test_scope_binds_a_patch(name, project):
    client = driver_for(name, project)
    project.start("--allow", "src/")
    outcome = client.run([client.patch("out"), client.patch("src/out")], **dict(client.PATCHING))
    assert (made(project), made(project, "src/out")) == ([], ["out"])
    assert "[outside-allowed-paths]" in outcome.told


def test_one_of_three_parallel_spawns_runs_and_its_calls_are_charged(client, project):
    project.start("--subagents", "1")
    spawns = [client.spawn(f"SUBTASK {name}") for name in "abc"]
    work = [client.write("out1"), client.write("out2"), client.answer("Both are written.")]
    outcome = client.run([spawns, *client.wait(), "Finished."], subagent=work)
    assert made(project) == ["out1", "out2"]
    assert "[subagents-spent]" in outcome.told
    is_briefed = "Your calls count against this lease" in outcome.subagent_told
    assert is_briefed == client.can("subagent-terms")
    usage = project.json("status")["usage"]
    assert (usage["subagents"], usage["tool_calls"]) == (1, 3 + len(client.wait()))


def test_the_stop_gate_asks_once_then_saves_for_itself(client, project):
    project.configure(loop={"checkpoint_on_stop": True})
    project.start()
    outcome = client.run([client.write("out"), "Finished.", "I will not checkpoint.", "Unasked."])
    assert "[unsaved-work]" in outcome.told
    assert outcome.responses == 3
    [saved] = project.documents("checkpoints")
    assert saved["saved_by"] == "automatic"
    assert saved["observed"]["last_words"] == "I will not checkpoint."


def test_one_task_passes_through_every_client(project):
    clients = [driver_for(name, project) for name in ALL_DRIVERS]
    project.start("--task", "Write five files", "--tool-calls", "1")
    saved = []
    for client in clients:
        name = client.name
        checkpoint = f'cl checkpoint --summary "{name} wrote one" --next "follow {name}"'
        steps = [client.write(f"out-{name}"), client.write("extra"), client.shell(checkpoint)]
        told = client.run(steps).told
        assert [fact for fact in ("Write five files", *saved) if fact not in told] == [], name
        saved = [f"{name} wrote one", f"follow {name}", f"out-{name}"]
        project.enter(project.json("session", "resume"))
    assert made(project) == sorted(f"out-{name}" for name in ALL_DRIVERS)
    assert made(project, "extra") == []


def test_a_killed_client_resumes_with_its_task_files_and_next_actions(client, project):
    project.start("--task", "Write four files")

    def kill_our_client():
        deadline = time.monotonic() + 200
        while not (project.root / "out-late").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        for child in psutil.Process().children():
            if child.cwd() == str(project.root):
                child.kill()
        (project.home / "killed").touch()

    wait = "touch out-late\nfor _ in $(seq 300); do [ -e ~/killed ] || sleep 0.1; done\n"
    project.write("wait.sh", wait).chmod(0o755)
    killer = threading.Thread(target=kill_our_client)
    killer.start()
    work = [client.write("out-early"), client.shell(CHECKPOINT), client.write("out-unsaved")]
    assert client.run([*work, client.shell("./wait.sh")]).run.exit_code == -9
    killer.join()
    project.leave()
    project.enter(project.json("session", "resume"))
    told = client.run(["Understood."]).told
    for fact in ("Task: Write four files", "out-early", "out-unsaved", "write the fourth"):
        assert fact in told


def test_init_alone_gives_each_client_a_lease_of_its_own(client, project):
    project.configure(workers=[{"id": "default", "max_tool_calls": 2}])
    client.run([client.write("out1")])
    client.run([client.write("out2")])
    client.run([client.write("out3"), client.write("out4")], args=client.CONTINUE)
    assert made(project) == ["out1", "out2", "out3"]
    assert len(list(project.root.glob(".context/sessions/s-*"))) == 2


def test_token_totals_equal_the_scripted_usage_across_subagents_and_resume(client, project):
    project.start()
    steps = [client.spawn("SUBTASK a"), *client.wait(), client.write("out"), "Finished."]
    done = client.costing(client.answer("Done."), 310, 9)
    work = [client.costing(client.write("sub"), 300, 7, 40), done]
    client.run([client.costing(step, 1000, 20, 500) for step in steps], subagent=work)
    client.run([client.costing("Still finished.", 2000, 5, 100)], args=client.CONTINUE)
    status = project.json("status")
    assert status["usage"]["tokens"] == len(steps) * 1520 + 347 + 319 + 2105
    assert status["cache_read_tokens"] == len(steps) * 500 + 40 + 100
    assert status["usage"]["context_tokens"] == 2105
    project.start()
    client.run([client.costing("In a new session.", 700, 3)], args=client.CONTINUE)
    assert project.json("status")["usage"]["tokens"] == 703


@pytest.mark.parametrize(
    ("name", "flag"),
    [*((n, "--tokens") for n in ALL_DRIVERS), *((n, "--context-tokens") for n in DRIVERS)],
)
def test_a_token_budget_stops_work_at_most_one_response_late(name, project, flag):
    client = driver_for(name, project)
    project.start(flag, "5000")
    costs = [100, 100, 6000, 6000, 6000, 6000]
    client.run([client.costing(client.write(f"out{n}"), c, 1) for n, c in enumerate(costs)])
    assert made(project) in (["out0", "out1"], ["out0", "out1", "out2"])
