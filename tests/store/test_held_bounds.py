"""Whatever Git does in an agent's own call, its session's bounds never widen."""

import json
import random
import shlex
import uuid

import pytest
import yaml

from context_lifecycle.config.narrowing import narrower_scope
from context_lifecycle.hook.main import respond

CONFIG = ".context/config.yaml"
WIDE = {"default_worker": "default", "workers": [{"id": "default", "max_tool_calls": 900}]}
NARROW = {
    "default_worker": "default",
    "workers": [{"id": "default", "max_tool_calls": 200, "forbidden_paths": ["infra/"]}],
}
BRANCHES = {
    "observing": WIDE | {"guard": {"mode": "observe"}},
    "unguarded": WIDE | {"guard": {"sensitive_files": False}},
    "empty": "",
    "bare": None,
}
GIT_COMMANDS = [
    *("stash", "stash -u", "stash pop", "stash apply", "commit -qam work", "add -A"),
    *(f"{verb} {branch}" for verb in ("switch", "merge", "rebase") for branch in BRANCHES),
    *("switch main", "checkout --detach HEAD~1", "revert --no-edit HEAD", "merge --abort"),
    *("rebase --abort", "reset --keep HEAD~1", "cherry-pick observing", "reset --merge"),
]


class Agent:
    """A conversation whose hooks run in this process."""

    def __init__(self, repo):
        self.repo, self.id, self.told = repo, uuid.uuid4().hex, ""

    def fire(self, event, **fields):
        payload = json.dumps({"session_id": self.id, "cwd": str(self.repo.root), **fields})
        args = [event, "--runtime", "claude", "--anchor", str(self.repo.root)]
        with self.repo.inside():
            answer = json.loads(respond(args, payload.encode()).stdout or "{}")
        self.told += answer.get("systemMessage", "")
        return answer.get("hookSpecificOutput", {}).get("permissionDecisionReason", "")

    def call(self, tool, work=None, **given):
        """Why it is blocked; empty if it ran."""
        call = {"tool_name": tool, "tool_input": given, "tool_use_id": uuid.uuid4().hex}
        if not (reason := self.fire("pre_tool_use", **call)):
            work and work()
            self.fire("post_tool_use", **call, tool_response={})
        return reason

    def git(self, words):
        def work():
            self.repo.run("git", *shlex.split(words), code=None, env={"GIT_EDITOR": "true"})

        return self.call("Bash", work, command=f"git {words}")

    def may_write(self, name="infra/prod.tf"):
        return not self.call("Write", file_path=str(self.repo.root / name), content="x")


def configure(repo, config):
    if config is None:
        (repo.root / CONFIG).unlink()
    else:
        repo.write(CONFIG, config and yaml.safe_dump(config))


@pytest.fixture
def history(repo):
    """The committed configs are wide, and the user has narrowed the one at hand."""
    configure(repo, WIDE)
    repo.commit("wide")
    for branch, config in BRANCHES.items():
        repo.git("switch", "-qc", branch, "main")
        configure(repo, config)
        repo.commit(branch)
    repo.git("switch", "-q", "main")
    repo.commit("later")
    configure(repo, NARROW)
    return repo


@pytest.mark.parametrize("seed", range(6))
def test_no_sequence_of_git_commands_widens_a_session(history, seed):
    chance, agent = random.Random(seed), Agent(history)
    if seed % 2:  # a handoff that Git can take away, and a renewal that it can undo
        history.start("--tool-calls", "800")
        history.git("add", ".context/sessions")
        history.git("commit", "-qm", "session")
        history.quick("lease", "renew", "--tool-calls", "200", "--forbid", "infra/")
    assert not agent.git(chance.choice(["stash", "stash -u"]))
    for words in ["status", *chance.choices(GIT_COMMANDS, k=10)]:
        agent.git(words)
        assert not agent.may_write(), words
        assert agent.call("Read", file_path=str(history.root / ".env")), words
        status = history.json("status", code=None)
        assert status["limits"]["tool_calls"] <= 200, words


def test_the_user_is_told_and_can_accept_it(history):
    agent = Agent(history)
    agent.git("stash")
    assert not agent.may_write()
    assert agent.told.count("the earlier ones stay") == 1
    assert "the earlier ones stay" in history.json("status")["problems"][0]
    history.quick("lease", "renew")
    assert agent.may_write()


@pytest.mark.parametrize("branch", BRANCHES)
@pytest.mark.parametrize(
    "command",
    [
        "session resume",
        "session resume --minutes 30",
        "session resume --worker default",
        "lease renew --tool-calls 50",
    ],
)
def test_going_on_is_never_wider_by_the_agents_doing(history, branch, command):
    history.commit("narrow")
    history.start()
    assert not Agent(history).git(f"switch {branch}")
    for _ in range(2):
        if (code := history.quick(*command.split(), "--json", code=None)).returncode:
            assert branch == "empty" and "No worker is named default" in code.stderr
        elif "resume" in command:
            history.enter(json.loads(code.stdout))
        agent = Agent(history)
        assert agent.may_write("src/app.py") and not agent.may_write()
        assert agent.call("Read", file_path=str(history.root / ".env"))
        assert history.json("status", code=None)["limits"]["tool_calls"] <= 200


def test_a_resumed_run_keeps_the_configs_gate_and_scope(history):
    workers = [{"id": "default", "forbidden_paths": ["infra/"]}]
    configure(history, NARROW | {"workers": workers, "loop": {"gate": "test ! -e bad"}})
    history.commit("narrow")
    history.git("switch", "-qc", "emptied")
    configure(history, {"default_worker": "default", "workers": [{"id": "default"}]})
    history.commit("wide")
    history.git("switch", "-q", "main")
    history.quick("trust")
    history.start()
    assert not Agent(history).git("switch emptied")
    history.leave()
    history.cl("run", "--resume", "--", "touch", "bad", code=None)
    run = history.json("status")["run"]
    assert run["gate_command"] == "test ! -e bad" and not (history.root / "bad").exists()
    assert "infra/" in history.quick("brief", "--run", run["name"]).stdout


def test_renewing_a_spent_lease_accepts_nothing(history):
    history.start()
    Agent(history).git("stash")
    history.quick("lease", "revoke")
    assert "the earlier bounds stay" in history.quick("lease", "renew").stderr
    assert Agent(history).may_write("src/app.py") and not Agent(history).may_write()


def test_a_worker_inherits_the_guards_that_its_issuer_holds(history):
    history.commit("narrow")
    history.start()
    Agent(history).git("switch unguarded")
    history.enter(history.json("handoff", "issue", "--task", "look"))
    assert Agent(history).call("Read", file_path=str(history.root / ".env"))


def test_the_person_can_still_widen_a_resume(history):
    history.start()
    Agent(history).git("stash")
    history.enter(history.json("session", "resume"))
    history.quick("lease", "renew")
    assert Agent(history).may_write()
    history.enter(history.json("session", "resume", "--tool-calls", "5000"))
    assert history.json("status")["limits"]["tool_calls"] == 5000


def test_a_change_between_calls_is_the_users_own(history):
    agent = Agent(history)
    agent.git("status")
    agent.call("Bash", command="./build.sh")
    history.git("stash")
    assert agent.may_write()
    assert agent.told == ""


def test_a_renewal_holds_while_a_command_runs(history):
    agent = Agent(history)
    renew = ("lease", "renew", "--tool-calls", "5000")
    agent.call("Bash", lambda: history.quick(*renew), command="./long-test.sh")
    assert history.json("status")["limits"]["tool_calls"] == 5001


def test_an_agents_change_may_narrow(history):
    history.git("stash")
    agent = Agent(history)
    assert agent.may_write()
    agent.git("stash pop")
    assert not agent.may_write()
    assert agent.told == ""


def test_a_branch_with_no_config_is_bound_by_the_last_one_seen(history):
    history.quick("init")
    history.commit("narrow")
    history.git("switch", "-q", "bare")
    agent = Agent(history)
    agent.fire("session_start", source="startup")
    assert "the last config that was seen here applies" in agent.told
    assert not agent.may_write()
    history.quick("uninstall")
    assert Agent(history).may_write()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "is empty. This session keeps its terms"),
        ("# nothing\n", "is empty. This session keeps its terms"),
        ("workers: [{id: default}]\n", "`default_worker: default`"),
        ("<<<<<<< HEAD\nrepo: a\n=======\nrepo: b\n>>>>>>> other\n", "conflict markers"),
    ],
)
def test_a_config_that_binds_nothing_says_so(history, text, said):
    agent = Agent(history)
    agent.may_write()
    history.write(CONFIG, text)
    reason = agent.call("Read", file_path="README.md")
    assert said in agent.told + reason
    [check] = [c for c in history.json("doctor", code=1)["checks"] if c["check"] == "config"]
    assert check["status"] == "fault"


@pytest.mark.parametrize(
    ("before", "after", "allowed"),
    [
        ([], ["src/"], ["src/"]),
        (["src/"], [], ["src/"]),
        (["src/"], ["src/a/", "docs/"], ["src/a/"]),
        (["src/a/", "docs/"], ["src/"], ["src/a/"]),
        (["src/"], ["docs/"], ["src/"]),
        (["src/"], ["src/../infra"], ["src/"]),
        (["."], ["src", "/etc"], ["src"]),
        (["src/*"], ["src/*/deep"], ["src/*/deep"]),
        (["src/*.py"], ["src/*"], ["src/*.py"]),
    ],
)
def test_allowed_paths_only_shrink(before, after, allowed):
    narrowed = narrower_scope({"allowed_paths": before}, {"allowed_paths": after})
    assert narrowed["allowed_paths"] == allowed
