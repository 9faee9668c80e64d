"""`cl night`: the `cl run` that it stands for, and a night in the real clients."""

import os
import shlex

import pytest

from context_lifecycle.errors import Refused
from context_lifecycle.run import sandbox
from tests.project import CL
from tests.running.test_checks import GATE, column
from tests.running.test_loop import run_of


def install(project, name, program="/usr/bin/true"):
    folder = project.home / "bin"
    folder.mkdir(exist_ok=True)
    (folder / name).symlink_to(program)
    project.env["PATH"] = f"{folder}:{os.defpath}"


@pytest.fixture
def planned(repo):
    install(repo, "claude")

    def dry_run(*args, **options):
        result = repo.quick("night", "--dry-run", *args, **options)
        assert not (repo.root / ".context/sessions").exists()
        return result.stdout or result.stderr

    return dry_run


def flags_in(printed):
    words = shlex.split(printed.partition("\n\nAt most")[0])
    own = words[2 : words.index("--")]
    return {a: b for a, b in zip(own, [*own[1:], ""], strict=True) if a.startswith("--")}


@pytest.mark.parametrize(
    ("args", "config", "expected"),
    [
        (
            "",
            "",
            {"--cycles": "12", "--minutes": "30", "--context-tokens": "150000"}
            | {"--until": "10h", "--total-usd": "25", "--unpriced-tokens": "30000000"},
        ),
        ("--minutes 90 --until 07:00", "", {"--minutes": "90", "--until": "07:00"}),
        ("--total-usd none", "", {"--total-usd": "none", "--unpriced-tokens": None}),
        ("--worktree mine", "loop: {total_usd: 5}", {"--worktree": "mine", "--total-usd": None}),
        ("--worker w", "workers: [{id: w, max_minutes: 5}]", {"--minutes": None}),
    ],
)
def test_flags_and_keys_override_the_defaults(repo, planned, args, config, expected):
    repo.write(".context/config.yaml", config)
    flags = flags_in(planned("Port the tests", "--no-sandbox", *args.split()))
    assert {flag: flags.get(flag) for flag in expected} == expected


def test_it_says_what_it_may_spend_and_passes_on_the_clients_flags(planned):
    printed = planned("Port", "--no-sandbox", "--runtime", "claude", "--", "--model", "m")
    assert " -- claude -p " in printed and "--model m\n" in printed
    assert "At most: $25" in printed and "12 cycles of 30 minutes" in printed


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_the_task_can_be_a_file_or_a_pipe(repo, planned, encoding):
    repo.write("task.md", "Port 'é'\r\n$HOME\r\n".encode(encoding))
    assert flags_in(planned("task.md", "--no-sandbox"))["--task"] == "Port 'é'\n$HOME"
    assert flags_in(planned("--no-sandbox", stdin="piped\n"))["--task"] == "piped"


@pytest.mark.parametrize(
    ("args", "said"),
    [
        ([], "no task"),
        (["gone.md"], "no file gone.md"),
        (["port", "the", "tests"], "in quotes"),
        (["port", "--runtime", "cloud"], "use one of claude"),
        (["port", "--sandbox", "--no-sandbox"], "drop one"),
        (["port", "--no-network", "--no-sandbox"], "drop one"),
        (["port", "--review", "cloud", "--no-sandbox"], "--review cloud is no client"),
        (["port", "--base", "nowhere", "--no-sandbox"], "--base nowhere is no commit"),
        (["port", "--reserve", "100"], "--reserve 100"),
        (["port", "--no-sandbox", "--", "--bare"], "turns hooks off"),
    ],
)
def test_bad_input(planned, args, said):
    assert said in planned(*args, code=125)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_a_task_in_another_encoding_is_refused_by_name(repo, planned, encoding):
    repo.write("task.md", "Port é".encode(encoding))
    assert "save it as UTF-8" in planned("task.md", "--no-sandbox", code=125)


def test_it_needs_a_repository(planned, tmp_path):
    assert "git init" in planned("port", "--no-sandbox", cwd=tmp_path, code=125)


def test_it_needs_a_client(repo):
    assert "No agent's client" in repo.quick("night", "port", code=125).stderr


def test_without_a_sandbox_it_refuses(planned, monkeypatch):
    monkeypatch.setattr(sandbox, "why_unavailable", lambda _: Refused("No bubblewrap.", "get it."))
    assert "--no-sandbox" in planned("port", code=125)


@pytest.mark.client
def test_a_night_leaves_a_branch_that_merges(client, repo):
    if problem := sandbox.why_unavailable(client.name):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(problem.problem)
    install(repo, client.name, os.environ[f"{client.name.upper()}_BIN"])
    repo.write("stray.sh", "echo stray >> README.md\n")
    repo.commit()

    def save(flags):
        return client.shell(f"{CL} checkpoint {flags}")

    steps = [
        *(client.shell("echo bug >> src/app.py"), save("--summary 'A rewrite'"), "bye"),
        *(client.shell("sh stray.sh; echo good > src/good"), save("--summary Good --done"), "bye"),
    ]
    command = [CL, "night", "Add good", "--allow", "src/", "--gate", GATE]
    command += ["--validate", "ls src/good"]
    options = {"prompt": ""} if client.name == "claude" else {}
    outcome = client.run(steps, command=command, env=repo.env, timeout=400, **options)
    assert outcome.run.exit_code == 0, outcome.run.stderr
    run = run_of(repo)
    assert (run["ended"], column(run, "kept")) == ("done", [False, True])
    assert "Add good" in outcome.told
    assert not (repo.root / "src/good").exists()
    repo.git("merge", run["branch"])
    assert repo.git("show", "--format=%s", "--name-only").split() == ["Good", "src/good"]
