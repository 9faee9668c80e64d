"""What is withheld from commands, how a person gives it back, and the network."""

import json
import os
import subprocess

import pytest

from context_lifecycle.sandbox.commands import in_overlay
from context_lifecycle.sandbox.credentials import secret_names, withheld_from
from context_lifecycle.testing.collecting import Collector
from tests.project import CL
from tests.sandbox.planted import FILES, MARK, ONLY_THE_ORDINARY, VARIABLES, planted

SECRET = """GITHUB_TOKEN DB_PASSWORD PGPASSWORD MYSQL_PWD ANTHROPIC_API_KEY AWS_ACCESS_KEY_ID
    SECRET_KEY_BASE STRIPE_KEY SMTP_PASS SSH_AUTH_SOCK npm_config__authToken SENTRY_DSN GH_PAT"""
ORDINARY = """TOKENIZERS_PARALLELISM MAX_THINKING_TOKENS GIT_AUTHOR_NAME SSL_CERT_FILE PWD OLDPWD
    GIT_CONFIG_KEY_0 KEYTIMEOUT PYTHON_KEYRING_BACKEND XAUTHORITY PATH COMPASS SECRETARY"""


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        *((name, "some text", True) for name in SECRET.split()),
        *((name, "some text", False) for name in ORDINARY.split()),
        ("USE_TOKEN", "false", False),
        ("REDIS_URL", "redis://:pw@cache.invalid", True),
        ("REDIS_URL", "redis://cache.invalid:6379/0", False),
        ("https_proxy", "http://me:pw@proxy.invalid", False),
        ("MINE", "ghp_" + "q7Zk2Lw9Xc4Vb8Nm1Rt6Yp3Hs5Df0Gj2Ka9E", True),
    ],
)
def test_which_variables_are_secret(name, value, is_secret):
    assert secret_names({name: value}) == [name] * is_secret


@pytest.fixture
def secrets(shop):
    with planted(shop) as variables:
        shop.env |= variables
        yield variables


def found(shop):
    return {*shop.fenced("python probe.py").stdout.split()} - {*ONLY_THE_ORDINARY.split()}


def test_the_probe_finds_each_secret_outside_and_none_inside(shop, secrets):
    outside = shop.run("sh", "-c", "python probe.py; :").stdout.split()
    assert {*FILES, *VARIABLES, "agent", "docker", "home"} <= {*outside}
    shop.lease()
    assert shop.fenced("python probe.py").stdout.strip() == ONLY_THE_ORDINARY


def test_a_plain_program_meets_none_and_the_names_are_printed(shop, secrets):
    result = shop.run_sandboxed("python probe.py")
    assert result.stdout.strip() == ONLY_THE_ORDINARY
    assert all(name in result.stderr for name in (*VARIABLES, "~/.ssh", "--pass-env"))
    assert MARK not in result.stderr


def test_a_pass_gives_back_one_thing_and_lasts_through_a_resume(shop, secrets):
    variables = ("DB_PASSWORD", "SSH_AUTH_SOCK", "GOOGLE_APPLICATION_CREDENTIALS")
    paths = (
        "~/.aws/credentials",
        shop.home / ".kube",
        secrets["DOCKER_HOST"].removeprefix("unix://"),
    )
    shop.write(shop.home / ".aws/other", MARK)
    shop.lease(*(f"--pass-env={n}" for n in variables), *(f"--pass-path={p}" for p in paths))
    given = {
        "DB_PASSWORD",
        "agent",
        "keys/cloud.json",
        ".aws/credentials",
        ".kube/config",
        "docker",
    }
    assert found(shop) - {"parent"} == given
    assert shop.fenced("cat ~/.aws/other").stdout == ""
    assert shop.writable(shop.home / ".aws/credentials", shop.home / ".aws/new") == []
    shop.checkpoint()
    shop.resume()
    assert found(shop) - {"parent"} == given


def test_a_pass_in_the_repositorys_files_waits_for_trust(shop, secrets):
    shop.configure(workers=[{"id": "default", "sandbox": True, "pass_path": ["~/.netrc"]}])
    shop.start()
    assert found(shop) == set()
    assert "--pass-path ~/.netrc" in shop.cl("trust").stdout
    shop.leave()
    shop.start()
    assert found(shop) == {".netrc"}


def test_a_worker_inherits_the_passes_and_gains_none(shop, secrets):
    shop.lease("--pass-path=~/.netrc", "--no-network")
    refused = shop.cl("handoff", "issue", "--task=t", "--pass-env=DB_PASSWORD", code=None)
    assert refused.returncode and "goes beyond what the issuer has" in refused.stderr
    shop.enter(shop.json("handoff", "issue", "--task=t") | {"anchor": str(shop.root)})
    assert shop.fenced("python probe.py").stdout.strip() == "FOUND .netrc loopback ordinary END"


@pytest.mark.parametrize("flag", ["--pass-env=A=" + MARK, "--pass-env=AWS_*", "--pass-path="])
def test_a_malformed_pass_is_refused_and_not_repeated(shop, flag):
    result = shop.cl("session", "start", "--sandbox", flag, code=2)
    assert "Fix:" in result.stderr and MARK not in result.stderr


def test_the_fix_names_the_flag_for_what_a_failure_mentions(shop, secrets):
    shop.lease()
    with shop.inside():
        kept = withheld_from(shop.session(), os.environ)
        assert kept.fix("KeyError: 'DB_PASSWORD'").endswith("add --pass-env DB_PASSWORD.")
        assert kept.fix(f"No {shop.home}/.aws/credentials").endswith("add --pass-path ~/.aws.")
        assert "--pass-env GITHUB_TOKEN" in kept.fix("401") and "~/.ssh" in kept.fix("401")


def test_a_first_gate_that_lacks_a_secret_is_refused_with_the_flag_that_mends_it(shop, secrets):
    flags = ("--worktree", "w", "--gate", 'test -n "${DB_PASSWORD:?}"')
    assert "add --pass-env DB_PASSWORD." in shop.run_sandboxed("true", *flags, code=125).stderr
    assert "The gate passed" in shop.run_sandboxed("true", *flags, "--pass-env=DB_PASSWORD").stderr


def test_a_login_that_comes_or_goes_meanwhile_and_settings_with_a_key(shop):
    shop.write(shop.home / ".netrc", MARK)
    shop.write(shop.home / ".claude/settings.json", json.dumps({"env": {"MY_API_KEY": MARK}}))
    shop.write(shop.home / ".gemini/settings.json", "{}")
    shop.lease()
    read = "cat ~/.netrc ~/.pypirc ~/.claude/settings.json ~/.gemini/settings.json; :"
    assert shop.fenced(read).stdout == "{}"
    (shop.home / ".netrc").rename(shop.home / ".pypirc")
    assert shop.fenced(read).stdout == "{}"


def test_a_variable_that_the_users_npmrc_names_is_kept_and_the_projects_cannot_ask(shop):
    shop.env |= {"NPM_TOKEN": "kept", "GITHUB_TOKEN": MARK}
    shop.write(shop.home / ".npmrc", "//registry.invalid/:_authToken=${NPM_TOKEN}\n")
    shop.write(".npmrc", "//registry.invalid/:_authToken=${GITHUB_TOKEN}\n")
    shop.lease()
    assert shop.fenced("echo $NPM_TOKEN $GITHUB_TOKEN").stdout == "kept\n"


def test_without_the_network_the_program_and_the_gate_keep_a_loopback(shop, secrets):
    probe = "python probe.py >> ~/.cache/log"
    shop.run(CL, "run", "--no-network", "--gate", probe, "--", "sh", "-c", f"{probe}; touch src/a")
    assert (shop.home / ".cache/log").read_text() == "FOUND loopback ordinary END\n" * 3


def test_a_reviewer_can_run_the_tests_and_a_report_is_written(shop):
    shop.lease("--read-only")
    with shop.inside(), Collector(shop.root, shop.env) as collector:
        shop.fenced("python -m pytest >/dev/null", env=collector.variables)
        assert collector.tally().passed == 1


@pytest.mark.parametrize("network", [True, False])
def test_an_overlay_has_the_credentials_and_keeps_no_write(shop, secrets, network):
    before, script = shop.files(), "rm -r lib && git commit -qam gone && python probe.py"
    inside = in_overlay(
        str(shop.root), ["sh", "-c", script], str(shop.root), shop.env, network=network
    )
    if not inside:
        pytest.skip("this bubblewrap makes no overlay")
    seen = subprocess.check_output(inside.argv, env=inside.env, cwd=shop.root, text=True).split()
    assert {*FILES, *VARIABLES, "agent", "home"} <= {*seen} and ("network" in seen) == network
    assert shop.files() == before and not (shop.home / "written").exists()
    assert shop.git("log", "--format=%s") == "first\n"
