"""Both real clients and a plain process, each running shell commands under `cl run --sandbox`."""

import os
from typing import NamedTuple

from tests.hosts.drivers import DRIVERS
from tests.project import CL
from tests.sandbox.shop import PATH, SCOPE


class Ran(NamedTuple):
    code: int
    told: str  # what the agent saw
    stderr: str


def as_user(name):
    """A user namespace gives the other identity, whoever runs the tests."""
    if (name == "root") == (os.getuid() == 0):
        return []
    number = 0 if name == "root" else 1234
    return ["unshare", f"--map-user={number}", f"--map-group={number}"]


def run_agent(shop, name, commands, flags=SCOPE, *, user=None, env=None, **options):
    wrap = [*(as_user(user) if user else ()), CL, "run", "--sandbox", *flags, "--"]
    if name == "plain":
        script = "\n".join(commands)
        result = shop.run(*wrap, "sh", "-c", f"exec 2>&1\n{script}", env=env, code=None)
        return Ran(result.returncode, result.stdout, result.stderr)
    client = DRIVERS[name](shop)
    steps = [client.shell(step) if isinstance(step, str) else step for step in commands]
    variables = {k: v for k, v in shop.env.items() if k.startswith("GIT_")} | {"PATH": PATH}
    if name == "codex":
        options.setdefault("trust_hooks", False)
    outcome = client.run(steps, wrap=wrap, env=variables | (env or {}), timeout=180, **options)
    return Ran(outcome.run.exit_code, outcome.told, outcome.run.stderr)
