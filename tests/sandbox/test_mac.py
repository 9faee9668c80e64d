"""What `cl` does on a Mac, tried on Linux against a model of Seatbelt and with no subreaper."""

import sys

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_lifecycle.hosts.fence import access_to
from context_lifecycle.sandbox import seatbelt
from tests.project import CL
from tests.sandbox import seatbelt_model
from tests.sandbox.planted import ONLY_THE_ORDINARY, planted
from tests.sandbox.seatbelt_model import allows, parse
from tests.sandbox.shop import SCOPE

NAMES = st.sampled_from(["a", "a b", "ab", 'q"', "b\\", "é)"])
paths = st.lists(NAMES, min_size=1, max_size=4).map(lambda names: "/" + "/".join(names))
# The libraries that look at the platform as they load do so first.
AS_A_MAC = (
    'import ctypes, psutil, sys, sysconfig\nsysconfig.get_config_vars()\nsys.platform = "darwin"\n'
)


@given(st.dictionaries(paths, st.sampled_from(["write", "read", "deny"])), paths)
def test_the_profile_grants_what_the_plan_does(entries, path):
    plan = {entry: entries[entry] for entry in sorted(entries, key=lambda one: one.split("/"))}
    rules = parse(seatbelt.rules(plan, has_network=True, stand_ins={}).decode())
    for target in (path, *(f"{entry}/a" for entry in plan), *plan):
        access = access_to(plan, target)
        assert allows(rules, "file-write-data", target) == (access == "write")
        assert allows(rules, "file-read-data", target) == (access != "deny")
        assert allows(rules, "network-outbound", target) == (access != "deny")


@pytest.mark.parametrize("has_network", [True, False])
def test_the_network_and_a_rename_on_the_way_to_a_fenced_path(has_network):
    plan = {"/app": "write", "/app/.git/hooks": "read"}
    rules = parse(seatbelt.rules(plan, has_network=has_network, stand_ins={}).decode())
    assert allows(rules, "network-outbound", "elsewhere:443") == has_network
    assert allows(rules, "network-outbound", "localhost:8000")
    assert not allows(rules, "file-write-unlink", "/app/.git")
    assert allows(rules, "file-write-unlink", "/app/.git/index")


@pytest.fixture
def mac(shop, tmp_path):
    shop.write(tmp_path / "mac/sitecustomize.py", AS_A_MAC)
    stand_in = f'#!/bin/sh\nexec {sys.executable} -IS {seatbelt_model.__file__} "$@"\n'
    shop.write(tmp_path / "mac/sandbox-exec", stand_in).chmod(0o755)
    shop.env |= {"PYTHONPATH": f"{tmp_path}/mac", "PATH": f"{tmp_path}/mac:{shop.env['PATH']}"}
    return shop


def test_the_program_the_gate_and_the_hooks_are_fenced_and_the_relay_answers(mac):
    probe = "echo x >> lib/util.py; python probe.py >> ~/.cache/log"
    mac.write(".git/hooks/pre-commit", f"#!/bin/sh\n{probe}\n").chmod(0o755)
    with planted(mac) as secrets:
        script = f"set +e; {probe}; touch src/new; cl checkpoint --summary s --done"
        result = mac.run_sandboxed(script, *SCOPE, "--gate", probe, "--commit", env=secrets)
    assert "Seatbelt here, which is untested" in result.stderr
    assert (mac.home / ".cache/log").read_text().splitlines() == [ONLY_THE_ORDINARY] * 4
    assert (mac.root / "lib/util.py").read_text() == "SHARED = 1\n"
    assert mac.git("log", "-1", "--format=%s") == "s\n"


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ('shift 2; exec "$@"', "A write out of scope got through in Seatbelt"),
        ('shift 2; exec bwrap --ro-bind / / "$@"', "A write in scope failed in Seatbelt"),
        ("echo 'sandbox_apply: Operation not permitted' >&2; exit 71", "does not nest"),
    ],
)
def test_a_start_is_refused_unless_the_proof_holds(mac, tmp_path, script, said):
    mac.write(tmp_path / "mac/sandbox-exec", f"#!/bin/sh\n{script}\n")
    assert said in mac.run_sandboxed(": > ran", code=125).stderr
    assert not (mac.root / "ran").exists()


def test_orphans_are_ended_though_nothing_adopts_them(mac, tmp_path):
    closing = "import subprocess; print(subprocess.Popen(['sleep', '100']).pid)"
    script = f"""exec > ~/pids 2>&1
        sh -c 'sleep 100 & echo $!'; env -i /bin/sh -c 'sleep 100 & echo $!'
        python -c "{closing}" """
    (temp := tmp_path / "temp").mkdir()
    mac.run(CL, "run", "--", "sh", "-c", script, env={"TMPDIR": str(temp)})
    pids = list(map(int, (mac.home / "pids").read_text().split()))
    left = [psutil.Process(pid) for pid in pids if psutil.pid_exists(pid)]
    assert len(pids) == 3 and all(one.status() == psutil.STATUS_ZOMBIE for one in left)
    assert not list(temp.iterdir())
