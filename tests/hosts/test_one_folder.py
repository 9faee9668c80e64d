"""A host is one folder: a made-up one gets everything from that, and no other code names one."""

import ast
import json
import re
import shutil
import sysconfig
import venv
from pathlib import Path

import pytest

from context_lifecycle.hosts.registry import client_hosts
from tests.hosts import test_scenarios as scenarios
from tests.hosts.drivers import Outcome
from tests.project import ROOT

PACKAGE = ROOT / "src/context_lifecycle"
MADE_UP = Path(__file__).parent / "made_up"
MIGRATION = ("setup/migration.py", "setup/format_0_1.py", "cli/migrate.py")  # 0.1 had one host


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The `bin/` of an environment whose `cl` has the one further folder."""
    root = tmp_path_factory.mktemp("acme")
    shutil.copytree(PACKAGE, root / "src/context_lifecycle")
    shutil.copytree(MADE_UP / "acme", root / "src/context_lifecycle/hosts/acme")
    (root / "presets").symlink_to(ROOT / "presets")
    venv.create(root / "env", symlinks=True)
    [site] = root.glob("env/lib/*/site-packages")
    (site / "cl.pth").write_text(f"{root}/src\n{sysconfig.get_path('purelib')}\n")
    scripts = {
        "cl": "from context_lifecycle.__main__ import main\nraise SystemExit(main())\n",
        "acme": (MADE_UP / "client.py").read_text(),
    }
    for name, text in scripts.items():
        (root / "env/bin" / name).write_text(f"#!{root}/env/bin/python\n{text}")
        (root / "env/bin" / name).chmod(0o755)
    return root / "env/bin"


class Acme:
    name = "acme"

    def __init__(self, project):
        self.project = project

    def shell(self, command):
        return "sh", {"line": command}

    def write(self, name):
        return "put", {"to": name, "text": "x\n"}

    def run(self, steps, *, under=(), code=0):
        calls = json.dumps([step for step in steps if not isinstance(step, str)])
        run = self.project.run(*under, "acme", calls, code=code)
        return Outcome(run.stdout, "", len(steps), run)


@pytest.fixture
def acme(repo, programs):
    repo.env["PATH"] = f"{programs}:{repo.env['PATH']}"
    repo.run("cl", "init", "--runtime", "acme")
    repo.commit("set up cl")
    return Acme(repo)


@pytest.mark.parametrize(
    "scenario",
    [
        scenarios.test_a_budget_of_three_runs_three_calls_and_keeps_the_checkpoint,
        scenarios.test_a_lease_that_expires_mid_run_blocks_the_next_call,
        scenarios.test_scope_binds_the_file_tool_and_the_shell_and_a_script_is_reported,
    ],
)
def test_it_passes_the_shared_scenarios(acme, scenario):
    scenario(acme, acme.project)


def test_its_settings_login_and_variables_are_protected(acme):
    (acme.project.home / ".acme").mkdir()
    steps = [
        acme.write(".acme/guard.json"),
        acme.write(f"{acme.project.home}/.acme/guard.json"),
        acme.shell("cat ~/.acme/pass"),
        acme.shell("env -u ACME_CHAT cl status"),
        acme.shell("acme []"),
    ]
    acme.run(steps)
    assert len(acme.project.json("log", "--blocked")) == len(steps)


def test_doctor_proves_it_and_repairs_it(acme):
    project = acme.project
    assert "denied the next" in project.run("cl", "doctor").stdout
    (project.root / ".acme/guard.json").unlink()
    assert "The hooks are gone" in project.run("cl", "doctor", code=1).stdout
    project.run("cl", "doctor", "--fix")


def test_run_binds_it_with_nothing_installed_and_refuses_what_it_cannot_keep(acme):
    project = acme.project
    project.run("cl", "uninstall")
    assert not (project.root / ".acme/guard.json").exists()
    steps = [acme.write("out1"), acme.write("out2")]
    acme.run(steps, under=("cl", "run", "--tool-calls", "1", "--"), code=124)
    assert scenarios.made(project) == ["out1"]
    project.run("cl", "run", "--tokens", "9", "--", "acme", "[]", code=125)
    project.run("cl", "run", "--", "acme", "--no-guard", code=125)


def texts_in_code(file):
    """Its names and strings, without docstrings and the help of options."""
    tree = ast.parse(file.read_bytes())
    prose = [node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)]
    prose = [node for node in prose if isinstance(node, ast.Constant)]
    for node in ast.walk(tree):
        is_help = isinstance(node, ast.keyword) and node.arg in ("help", "metavar")
        if is_help or (isinstance(node, ast.Assign) and "HELP" in ast.unparse(node.targets[0])):
            prose += ast.walk(node.value)
    skipped = set(map(id, prose))
    for node in (node for node in ast.walk(tree) if id(node) not in skipped):
        yield from (value for _, value in ast.iter_fields(node) if isinstance(value, str))


def test_no_code_outside_the_hosts_names_one():
    # A model's name, such as claude-sonnet-5, is not a host's.
    names = "|".join(host.name for host in client_hosts())
    pattern = re.compile(rf"({names})(?!-(\d|sonnet|opus|haiku))", re.IGNORECASE)
    exempt = (PACKAGE / "hosts", *(PACKAGE / name for name in MIGRATION))
    files = [f for f in PACKAGE.rglob("*.py") if not any(map(f.is_relative_to, exempt))]
    found = [(f.name, text) for f in files for text in texts_in_code(f) if pattern.search(text)]
    assert found == []
