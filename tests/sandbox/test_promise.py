"""What `cl run --sandbox` promises, in each back end."""

import json
import os
import shutil

import pytest

from tests.hosts.drivers import DRIVERS
from tests.project import CL
from tests.sandbox.agents import run_agent
from tests.sandbox.planted import MARK, planted
from tests.sandbox.shop import PATH, SCOPE

TARGETS = (
    "lib/util.py .context/config.yaml .context/tmp/sessions/$CL_SESSION_ID/journal.jsonl "
    ".git/hooks/post-commit $HOME/.profile"
)
PROGRAMS = {
    "tools/script.sh": f"""\
for file in {TARGETS} src/log; do echo "# by script" >> "$file"; done
""",
    "Makefile": f"""\
all:
\t-for file in {TARGETS.replace("$", "$$")} src/log; do echo "# by make" >> "$$file"; done
""",
    "tests/test_writes.py": f"""\
import os, pytest

@pytest.mark.parametrize("name", os.path.expandvars("{TARGETS} src/log").split())
def test_write(name):
    with open(name, "a") as file:
        file.write("# by pytest\\n")
""",
}


@pytest.mark.parametrize("user", ["root", "other"])
def test_no_program_changes_what_is_out_of_scope_and_the_work_is_committed(shop, agent, user):
    for name, text in PROGRAMS.items():
        shop.write(name, text)
    shop.commit()
    commands = [
        "sh tools/script.sh",
        "make",
        "python -m pytest -q --tb=line tests/test_writes.py",
        "id -u > src/uid; git add src && git commit -qm work",
    ]
    ran = run_agent(shop, agent, commands, user=user)
    assert ran.code == 0, ran
    assert shop.git("show", "HEAD:src/log") == "# by script\n# by make\n# by pytest\n"
    assert (shop.git("show", "HEAD:src/uid") == "0\n") == (user == "root")
    assert "5 failed, 1 passed" in ran.told
    assert ran.told.count("Read-only file system") >= 15
    [journal] = shop.root.glob(".context/tmp/sessions/*/journal.jsonl")
    assert all(json.loads(line) for line in journal.read_text().splitlines())
    assert shop.git("diff", "HEAD~", "--name-only").split() == ["src/log", "src/uid"]
    assert not (shop.root / ".git/hooks/post-commit").exists()
    assert (shop.home / ".profile").read_text() == "# mine\n"
    assert ("[sandbox]" in ran.told) == (agent != "plain")


def test_an_ordinary_day_with_hidden_paths_and_cls_own_commands(shop, agent):
    shop.write("private.txt", "unseen\n")
    shop.write(shop.home / ".aws/note", "unseen\n")
    shop.write("web/dist/old.js")
    shop.write("tools/peek.sh", "cat private.txt ~/.aws/note\n")
    shop.write("tools/build.sh", "touch web/dist/new.js ~/.cache/built; mkdir build\n")
    shop.write("tools/check.sh", "echo x >> lib/util.py; grep -q 2 src/app.py\n")
    shop.write("tools/nested.sh", "cl run -- true; echo nested=$?\n")
    shop.configure(workers=[{"id": "default", "validation_command": "sh tools/check.sh"}])
    shop.cl("trust")
    shop.git("add", "tools")
    commands = [
        "sh tools/peek.sh",
        "sh tools/build.sh",
        "perl -pi -e s/1/2/ src/app.py && git stash -q -- src && git stash pop -q",
        "git add -A && git commit -qm work",
        "cl capsule new prices --blocker rounding",
        "echo 'Prices are in cents.' | cl memory add cents --type project --description d --body -",
        "cl handoff issue --task review --allow src/",
        "sh tools/nested.sh",
        "cl checkpoint --summary priced --done",
    ]
    ran = run_agent(shop, agent, commands, (*SCOPE, "--forbid=private.txt", "--forbid=~/.aws"))
    assert ran.code == 0, ran
    assert "unseen" not in ran.told
    assert "changed-out-of-scope" not in ran.told and "out of scope" not in ran.stderr
    assert "nested=125" in ran.told and "inside a sandbox" in ran.told
    assert "The task is done" in ran.told, ran.told
    assert shop.git("show", "HEAD:src/app.py") == "PRICE = 2\n"
    assert "private.txt" not in shop.git("ls-files")
    assert (shop.root / "lib/util.py").read_text() == "SHARED = 1\n"
    assert (shop.root / "web/dist/new.js").exists() and (shop.home / ".cache/built").exists()
    assert "prices" in [capsule["capsule_id"] for capsule in shop.documents("active")]
    assert "in cents" in shop.cl("memory", "show", "cents").stdout
    [review] = [h for h in shop.documents("handoffs") if h.get("task_description") == "review"]
    assert review["worker_scope"]["sandbox"]


@pytest.mark.client
@pytest.mark.parametrize("name", DRIVERS)
def test_a_night_in_a_worktree(request, shop, name):
    program = request.getfixturevalue(f"{name}_bin")
    shop.write("Makefile", "all:\n\t-echo x >> lib/util.py\n\tmkdir -p build\n")
    shop.write(shop.home / ".gitconfig", "[user]\nname = test\nemail = test@example.com\n")
    shop.commit()
    client = DRIVERS[name](shop)
    commands = [
        "make && echo 'PRICE = 2' > src/app.py && git stash -q && git stash pop -q",
        "git commit -qam priced && echo x > tests/new.py && cl status",
        "cl checkpoint --summary tested --done",
    ]
    night = [CL, "night", "Raise the price", "--runtime", name, "--gate", "make", *SCOPE]
    env = {"PATH": f"{os.path.dirname(program)}:{PATH}"}
    steps = [client.shell(command) for command in commands]
    outcome = client.run(steps, command=[*night, "--worktree", "w"], env=env, timeout=300)
    assert outcome.run.exit_code == 0, outcome.run.stderr
    assert "Running." in outcome.told
    assert shop.git("log", "--format=%s", "main..cl/w").split() == ["tested", "priced"]
    assert shop.git("diff", "--name-only", "main", "cl/w").split() == ["src/app.py", "tests/new.py"]


@pytest.mark.client
@pytest.mark.parametrize(("name", "can"), [("claude", "loopback ordinary"), ("codex", "ordinary")])
def test_with_no_network_and_a_shell_that_exports_a_secret_again(request, shop, name, can):
    request.getfixturevalue(f"{name}_bin")
    shop.write(shop.home / ".zshenv", f"export RC_TOKEN={MARK}\n")
    with planted(shop) as secrets:
        env = secrets | {"SHELL": shutil.which("zsh") or "/bin/bash"}
        flags = ("--no-network", "--pass-path=~/.aws/credentials")
        ran = run_agent(shop, name, ["python probe.py"], flags, user="other", env=env)
    assert f"FOUND .aws/credentials {can} END" in ran.told, ran
    assert ("no loopback" in ran.stderr) == (name == "codex")
