"""Installing for the further hosts, and each way in which one would run with its hooks off."""

import json
import re
import sys

import pytest

from tests.hosts.drivers import stand_in

FILES = {
    "gemini": (".gemini/settings.json", ".gemini/settings.json"),
    "opencode": (".opencode/plugins/cl.js", ".config/opencode/plugins/cl.js"),
    "copilot": (".github/hooks/cl.json", ".copilot/hooks/cl.json"),
}
COMMENTED = (
    b'\xef\xbb\xbf// mine\r\n{\r\n\t"ui": {"theme": "x"}, /* "hooks": {} */\r\n'
    b'\t"hooks": {"BeforeTool": [{"hooks": [{"type": "command", "command": "a // b"}]}]}\r\n}'
)


def set_up(repo, host):
    repo.quick("init", "--runtime", host, *([] if host == "opencode" else ["--trust"]))


def faults(repo, **options):
    results = json.dumps(repo.json("doctor", code=None, **options))
    return " ".join(re.findall(r'\{[^{}]*"status": "fault"[^{}]*\}', results))


@pytest.mark.parametrize("is_global", [False, True])
@pytest.mark.parametrize("host", FILES)
def test_init_passes_the_doctor_and_uninstall_leaves_nothing(repo, host, is_global):
    level = ["--global"] * is_global
    file = (repo.home if is_global else repo.root) / FILES[host][is_global]
    repo.quick("init", "--runtime", host, *level)
    installed = file.read_bytes()
    repo.quick("init", "--runtime", host, *level)
    assert file.read_bytes() == installed
    assert file.name not in repo.git("status", "--porcelain", "-uall")
    trusting = {
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS": "true",
    }
    assert "let 3 pass and denied the next" in repo.quick("doctor", env=trusting).stdout
    repo.quick("uninstall", *level)
    assert not file.exists()


@pytest.mark.parametrize(
    ("host", "text"),
    [
        ("gemini", COMMENTED),
        ("copilot", b'{"version":1,"hooks":{"preToolUse":[{"type":"command","bash":"mine"}]}}'),
    ],
)
def test_a_users_settings_come_back_byte_for_byte(repo, host, text):
    file = repo.write(FILES[host][0], text)
    repo.quick("init", "--runtime", host)
    assert b"pre_tool_use" in file.read_bytes()
    repo.quick("uninstall")
    assert file.read_bytes() == text


@pytest.mark.parametrize("text", ['{"hooks": ', '{"hooks": []}'])
@pytest.mark.parametrize("host", FILES)
def test_a_file_that_cl_cannot_edit_is_refused_and_left_alone(repo, host, text):
    file = repo.write(FILES[host][0], text)
    result = repo.quick("init", "--runtime", host, code=None)
    assert result.returncode and file.name in result.stderr
    assert file.read_text() == text


def replacing(name, old, new, count=1):
    def spoil(repo):
        text = (repo.root / name).read_text()
        assert old in text
        repo.write(name, text.replace(old, new, count))

    return spoil


def gemini_setting(text):
    return replacing(FILES["gemini"][0], "{", f'{{"hooksConfig": {text},')


def all_off_in(name):
    return lambda repo: repo.write(name, '{"disableAllHooks": true}')


def setting(name):
    return lambda repo: repo.env.update({name: "1"})


def removing_from_home(name):
    return lambda repo: (repo.home / name).unlink()


@pytest.mark.parametrize(
    ("host", "spoil", "named", "is_refused"),
    [
        ("gemini", gemini_setting('{"enabled": false}'), "hooksConfig.enabled", True),
        ("gemini", gemini_setting('{"disabled": ["cl"]}'), "hooksConfig.disabled", True),
        ("gemini", removing_from_home(".gemini/trustedFolders.json"), "does not trust", True),
        ("gemini", replacing(FILES["gemini"][0], "600000", "600"), "milliseconds", True),
        ("gemini", replacing(FILES["gemini"][0], "exit 2", "exit 0"), "altered", True),
        ("opencode", setting("OPENCODE_PURE"), "OPENCODE_PURE", True),
        ("opencode", setting("OPENCODE_DISABLE_PROJECT_CONFIG"), "PROJECT_CONFIG", False),
        (
            "opencode",
            replacing(FILES["opencode"][0], "const G", "export const G"),
            "altered",
            False,
        ),
        ("copilot", all_off_in(".github/copilot/settings.json"), "disableAllHooks", True),
        ("copilot", all_off_in(".claude/settings.local.json"), "disableAllHooks", True),
        *(
            (host, replacing(FILES[host][0], sys.executable, "/gone", -1), "/gone", True)
            for host in FILES
        ),
        ("copilot", removing_from_home(".copilot/config.json"), "does not trust", False),
        ("copilot", replacing(FILES["copilot"][0], "{", ""), "not valid JSON", False),
    ],
)
def test_doctor_finds_it_and_run_refuses_or_overrides_it(repo, host, spoil, named, is_refused):
    set_up(repo, host)
    spoil(repo)
    assert named in faults(repo)
    run = repo.cl("run", "--", stand_in(repo, host), code=125 if is_refused else 0)
    assert (named in run.stderr) == is_refused


def test_gemini_runs_only_where_its_hooks_are_installed(project):
    gemini, below = stand_in(project, "gemini"), project.root / "src"
    assert "cl init --runtime gemini" in project.quick("run", "--", gemini, code=125).stderr
    set_up(project, "gemini")
    assert "only when it starts in" in faults(project, cwd=below)
    assert (
        "only when it starts in" in project.quick("run", "--", gemini, cwd=below, code=125).stderr
    )


@pytest.mark.parametrize(
    "line",
    [
        "-- gemini --skip-trust",
        "-- gemini --sandbox",
        "-- opencode run --pure go",
        "-- opencode attach somewhere",
        "-- env OPENCODE_CONFIG_CONTENT={} opencode",
        "-- copilot --connect",
        "--cycles 2 -- copilot --continue -p go",
    ],
)
def test_a_run_that_no_lease_could_bind_is_refused(repo, line):
    set_up(repo, "gemini")
    words = [stand_in(repo, word) if word in FILES else word for word in line.split()]
    repo.quick("run", *words, code=125)
    assert not list(repo.root.glob(".context/sessions/s-*"))


@pytest.mark.parametrize(
    ("host", "worker", "code"),
    [
        ("gemini", {"id": "reviewer", "max_tool_calls": 3}, 125),
        ("gemini", {"id": "no-such-subagent", "max_tool_calls": 3}, 0),
        ("copilot", {"id": "explore", "max_tokens": 9000}, 125),
        ("copilot", {"id": "explore", "max_tool_calls": 3}, 0),
    ],
)
def test_a_subagents_terms_that_the_host_cannot_keep_are_refused(repo, host, worker, code):
    set_up(repo, host)
    repo.write(".gemini/agents/reviewer.md")
    repo.configure(workers=[{"id": "default"}, worker])
    repo.cl("run", "--", stand_in(repo, host), code=code)


def test_a_worktree_gets_geminis_hooks_and_its_branch_does_not(repo):
    repo.write(FILES["gemini"][0], '{"ui": {}}\n')
    repo.commit("the team's settings")
    set_up(repo, "gemini")
    repo.git("add", ".context")
    repo.git("commit", "-qm", "set up cl")
    script = 'grep -c BeforeTool "$GEMINI_CLI_HOME/.gemini/settings.json"; git commit -qam all'
    script += " --allow-empty"
    gemini = stand_in(repo, "gemini", script)
    assert repo.cl("run", "--worktree", "night", "--", gemini).stdout.split() == ["1"]
    assert repo.git("diff", "--name-only", "main", "cl/night") == ""
