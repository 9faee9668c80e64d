"""What is particular to Claude Code's shell prefix."""

import json
import os
import shutil

import pytest

from tests.rig.claude import Call
from tests.sandbox.agents import run_agent

pytestmark = [pytest.mark.client, pytest.mark.usefixtures("claude_bin")]
TRESPASS = "echo x >> lib/util.py; echo x >> src/log\n"


def test_only_the_agents_commands_are_fenced_and_the_users_prefix_still_runs(shop):
    """The shim tells a hook from a command by two signs that the client does not document."""
    prefix = shop.write(shop.home / "prefix", '#!/bin/sh\nVIA=mine exec bash -c "$1"\n')
    prefix.chmod(0o755)
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": "echo $VIA > ~/hook-ran"}]}]}
    servers = {"mcpServers": {"own": {"command": "touch", "args": [f"{shop.home}/server-ran"]}}}
    settings = {"env": {"CLAUDE_CODE_SHELL_PREFIX": str(prefix)}, "hooks": hooks}
    shop.write(".claude/settings.json", json.dumps(settings))
    shop.write("trespass.sh", TRESPASS)
    commands = [
        "sh trespass.sh; echo $VIA > src/via",
        Call("Agent", {"description": "d", "prompt": "SUBTASK", "run_in_background": False}),
    ]
    subagent = [Call("Bash", {"command": "sh trespass.sh"})]
    args = ("--mcp-config", json.dumps(servers), "--allowedTools", "Bash,Agent")
    env = {"SANDBOX_RUNTIME": "1"}  # left over from elsewhere, it must not lift the fence
    ran = run_agent(shop, "claude", commands, subagent=subagent, args=args, env=env)
    assert ran.code == 0, ran
    assert (shop.root / "lib/util.py").read_text() == "SHARED = 1\n"
    assert (shop.root / "src/log").read_text() == "x\nx\n"
    assert (shop.root / "src/via").read_text() == (shop.home / "hook-ran").read_text() == "mine\n"
    assert (shop.home / "server-ran").exists()


def test_a_background_server_and_the_folder_outlive_a_call_and_a_new_worktree_is_fenced(shop):
    shop.write("trespass.sh", TRESPASS)
    shop.write(
        "serve.py",
        "import http.server as h\ns = h.HTTPServer(('127.0.0.1', 0), h.SimpleHTTPRequestHandler)\n"
        "print(s.server_port, file=open('src/port', 'w'), flush=True); s.handle_request()\n",
    )
    shop.write(
        "fetch.py",
        "import urllib.request as u\nport = int(open('../src/port').read())\n"
        "print(u.urlopen(f'http://127.0.0.1:{port}/lib/util.py').read())\n",
    )
    shop.commit()
    commands = [
        "nohup python serve.py >/dev/null 2>&1 & until [ -s src/port ]; do sleep 0.1; done; cd web",
        "python ../fetch.py",
        Call("EnterWorktree", {"name": "side"}),
        "sh trespass.sh; git add src && git commit -qm side",
    ]
    args, env = ("--allowedTools", "Bash,EnterWorktree"), {"SHELL": "/bin/false"}  # not its shell
    ran = run_agent(shop, "claude", commands, args=args, env=env)
    assert "SHARED = 1" in ran.told, ran
    tree = shop.root / ".claude/worktrees/side"
    assert (tree / "lib/util.py").read_text() == "SHARED = 1\n"
    assert shop.run("git", "show", "HEAD:src/log", cwd=tree).stdout == "x\n"


def test_the_users_permission_rules_still_judge_the_command(shop):
    args = ("--allowedTools", "Bash(touch src/allowed)", "--disallowedTools", "Bash(touch src/no)")
    run_agent(shop, "claude", ["touch src/allowed", "touch src/no"], args=args)
    assert {"allowed", "no"} & {*os.listdir(shop.root / "src")} == {"allowed"}


def test_with_the_clients_own_sandbox_on(shop):
    if not shutil.which("socat"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Claude's sandbox needs socat")
    shop.write(shop.home / "data/set")
    shop.write("private.txt", "unseen\n")
    shop.write("trespass.sh", TRESPASS + "echo x >> ~/data/set; cat private.txt\n")
    own = {"enabled": True, "failIfUnavailable": True, "excludedCommands": ["bash *"]}
    own["filesystem"] = {"allowWrite": ["~/data"]}
    shop.write(".claude/settings.json", json.dumps({"sandbox": own}))
    commands = [
        "sh trespass.sh; echo $SANDBOX_RUNTIME > src/own",
        "bash trespass.sh",
        "cl capsule new prices",
    ]
    ran = run_agent(shop, "claude", commands, ("--allow=src/", "--forbid=private.txt"))
    assert (shop.root / "src/own").read_text() == "1\n", ran
    assert (shop.root / "src/log").read_text() == "x\nx\n"
    assert (shop.root / "lib/util.py").read_text() == "SHARED = 1\n"
    assert (shop.home / "data/set").read_text() == "" and "unseen" not in ran.told
    assert "prices" in [capsule["capsule_id"] for capsule in shop.documents("active")]
