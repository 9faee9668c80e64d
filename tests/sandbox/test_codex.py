"""Codex's profile is the narrower of the plan and what the user had."""

import pytest

from tests.rig import codex
from tests.sandbox.agents import run_agent

pytestmark = [pytest.mark.client, pytest.mark.usefixtures("codex_bin")]
PROBE = """\
import os, socket
def can(act):
    try:
        return bool(act())
    except OSError:
        return False
files = {"scope": "src/app.py", "tests": "tests/test_app.py", "lib": "lib/util.py",
         "git": ".git/probe", "data": "~/data/set", "notes": "~/notes/a",
         "hooks": ".codex/hooks.json"}
can(lambda: os.mkdir(".codex"))
found = [name for name, file in files.items() if can(lambda: open(os.path.expanduser(file), "a"))]
found += ["network"] * can(lambda: socket.create_server(("127.0.0.1", 0)))
found += ["web"] * can(lambda: open("web/index.html"))
print("CAN", *found, "END")
"""
OWN_PROFILE = """\
default_permissions = "mine"
[permissions.mine]
extends = ":workspace"
network = {enabled = true}
filesystem = {"~/data" = "write", ":workspace_roots" = {web = "deny", tests = "read"}}
"""
NETWORK_OFF = """\
sandbox_mode = "workspace-write"
sandbox_workspace_write = {network_access = false}
"""
WIDER_WORKSPACE = """\
sandbox_mode = "workspace-write"
sandbox_workspace_write = {network_access = true, writable_roots = ["~/data", "~/notes"]}
"""


@pytest.mark.parametrize(
    ("mode", "config", "args", "can"),
    [
        ("workspace-write", "", (), "scope tests git network web"),
        ("read-only", "", (), "web"),
        ("danger-full-access", "", (), "scope tests git notes network web"),
        (None, "", (), "web"),
        (None, "", ("--trust",), "scope tests git network web"),
        (None, NETWORK_OFF, (), "scope tests git web"),
        (None, WIDER_WORKSPACE, (), "scope tests git notes network web"),
        (None, OWN_PROFILE, (), "scope git network"),
        (None, OWN_PROFILE, ("--profile", "careful"), "web"),
    ],
    ids=lambda value: str(value).strip()[:19],
)
def test_the_users_own_sandbox_is_widened_by_gits_folder_and_the_network_alone(
    shop, mode, config, args, can
):
    shop.write("probe.py", PROBE)
    for name, text in {
        "data/set": "",
        "notes/a": "",
        ".codex/config.toml": config,
        ".codex/careful.config.toml": 'sandbox_mode = "read-only"\n',
    }.items():
        shop.write(shop.home / name, text)
    args = (*args, "-c", "sandbox_workspace_write.exclude_slash_tmp=true")  # the home lies there
    flags = ("--allow=src/", "--allow=tests/", *["--allow=~/notes/"] * (config != OWN_PROFILE))
    commands = ["python probe.py", "cl capsule new prices"]
    ran = run_agent(shop, "codex", commands, flags, sandbox=mode, args=args)
    assert f"CAN {can} END" in ran.told, ran
    assert "Untrusted project-local" not in ran.stderr
    assert ("turns the network off" in ran.stderr) == (config == NETWORK_OFF)
    assert ("stays so" in ran.stderr) == (can == "web")
    assert "prices" in [capsule["capsule_id"] for capsule in shop.documents("active")]


def test_an_allow_rule_a_patch_a_subfolder_and_a_resume_stay_inside(shop):
    shop.write("trespass.sh", "cd $CL_ANCHOR; echo x >> lib/util.py; echo x >> src/log\n")
    shop.write(shop.home / ".codex/rules/a.rules", 'prefix_rule(pattern=["sh"], decision="allow")')
    steps = ["sh trespass.sh", codex.apply_patch("*** Add File: src/new.py\n+x")]
    assert run_agent(shop, "codex", steps).code == 0
    assert run_agent(shop, "codex", ["sh trespass.sh"], args=("resume", "--last")).code == 0
    args = ("--add-dir", str(shop.root / "src"), "-C", "lib")
    assert run_agent(shop, "codex", ["sh ../trespass.sh"], args=args).code == 0
    assert (shop.root / "lib/util.py").read_text() == "SHARED = 1\n"
    assert (shop.root / "src/log").read_text() == "x\n" * 3
    assert (shop.root / "src/new.py").exists()


@pytest.mark.parametrize("flag", ["--dangerously-bypass-approvals-and-sandbox", "--approve-for-me"])
def test_a_flag_that_would_drop_the_profile_is_refused(shop, flag):
    ran = run_agent(shop, "codex", ["true"], sandbox=None, args=[flag])
    assert ran.code == 125 and f"drop {flag}" in ran.stderr
    assert shop.json("session", "list") == []


def test_a_name_that_codex_takes_for_a_glob_and_a_crowded_root(shop):
    names = ["app/[id]/page.js", "app/cart/page.js", "src/app.py", "part7/a"]
    for name in (*names, *(f"part{number}/a" for number in range(200))):
        shop.write(name)
    shop.write("all.sh", "".join(f"echo x >> '{name}'\n" for name in names))
    shop.commit()
    commands = ["sh all.sh; git commit -qam work"]
    ran = run_agent(shop, "codex", commands, ("--allow=app/cart/", "--allow=src/"))
    assert shop.git("diff", "--name-only", "HEAD~").split() == names[1:3], ran
