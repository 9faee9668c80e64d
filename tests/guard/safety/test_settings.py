"""From the text of `config.yaml` to the verdict."""

import json
import textwrap

import pytest

from context_lifecycle.config.documents import parse_document
from context_lifecycle.errors import InvalidFile
from context_lifecycle.guard.catalogue import FIXED
from context_lifecycle.guard.facts import GuardSettings
from context_lifecycle.models.config import CLConfig, GuardConfig
from tests.guard_cases import PROFILES

OWN_RULES = """
command_rules:
  - {id: no-apply, command: terraform apply, message: Run `terraform plan`.}
  - {id: no-prod, command: "kubectl *prod*", level: fatal}
  - {id: no-verify, command: git commit --no-verify, level: warn}
  - {id: no-sudo, command: sudo}
  - {id: no-force, command: cp -f}
path_rules:
  - {id: generated, path: [docs/, "*.lock"], access: write}
  - {id: private, path: infra}
"""


def read(block):
    text = "guard:\n" + textwrap.indent(block.strip(), "  ")
    return json.loads(json.dumps(parse_document(text, CLConfig, "config.yaml").guard.settings()))


def test_the_record_and_the_model_have_the_same_fields_and_defaults():
    defaults = {name: getattr(GuardSettings, name) for name in GuardSettings.__annotations__}
    assert GuardConfig().settings() == json.loads(json.dumps(defaults))


@pytest.mark.parametrize(
    ("call", "rules"),
    [
        ("terraform -chdir=src apply -auto-approve", ["no-apply"]),
        ("timeout 9 sh -c '/usr/bin/terraform apply'", ["no-apply"]),
        ("terraform plan && echo terraform apply", []),
        ("kubectl get pods --context=eu-prod-1", ["no-prod"]),
        ("git commit -m 'skip --no-verify'", []),
        ("git commit --no-verify", ["no-verify"]),
        ("sudo ls", ["no-sudo"]),
        ("sudo sh -c ls", ["no-sudo"]),
        ("cp -rf src /tmp/x", ["no-force"]),
        ("cat docs/guide.md", []),
        ("echo x > src/uv.lock", ["generated"]),
        ("sed -i s/a/b/ */guide.md", ["generated"]),
        ('@Edit {"file_path": "{repo}/docs/guide.md"}', ["generated"]),
        ("cat src/link/prod.tf", ["private"]),
        ("cat */*.tf", ["private"]),
        ("grep -r x .", []),
    ],
)
def test_own_rules(bench, call, rules):
    assert list(bench.verdict(call, **read(OWN_RULES)).rules) == rules


def test_own_rules_have_levels_and_messages(bench):
    guard = read(OWN_RULES)
    assert bench.verdict("terraform apply", **guard).reason == (
        "ContextGuard: This project has a rule against `terraform apply`. "
        "Run `terraform plan`. [no-apply]"
    )
    assert bench.verdict("git commit --no-verify", **guard).decision == "warn"
    call = "terraform apply; kubectl -n prod get pods"
    assert bench.blocks(call, PROFILES["destructive"], **guard) == ["no-prod"]


@pytest.mark.parametrize(
    ("block", "opened", "still_blocked"),
    [
        ("exempt: git-clean", "git clean -fd", "git reset --hard"),
        ("dangerous_commands: false", "git reset --hard", "rm .context/config.yaml"),
        ("sensitive_files: off", "cat .env", "git reset --hard"),
        ("not_sensitive: ['tests/**/*.pem']", "cat tests/data/key.pem", "cat src/key.pem"),
        ("secrets: no", "echo ghp_<>rfNgqp1tolWPMWwRLJbS2MxTi62P1SD5OVcM", "cat .env"),
        ("internal_addresses: false", "curl 10.0.0.5", "cat .env"),
        ("allowed_hosts: [10.1.0.0/16]", "curl 10.1.2.3:80/x", "curl 10.2.0.1"),
        ("allowed_hosts: ['*.Corp.internal']", "curl https://a.corp.internal", "curl b.internal"),
    ],
)
def test_a_setting_opens_one_thing(bench, block, opened, still_blocked):
    assert bench.blocks(opened)
    assert not bench.blocks(opened, **read(block))
    assert bench.blocks(still_blocked, **read(block))


def test_an_own_rule_can_be_exempted(bench):
    assert not bench.blocks("terraform apply", **read(OWN_RULES + "exempt: [no-apply]"))


def test_fixed_rules_hold_even_if_an_exemption_gets_past_the_config(bench):
    assert bench.blocks("rm -rf /", exempt=sorted(FIXED))[0] == "wipe-system"


@pytest.mark.parametrize(
    ("call", "blocked"),
    [("./deploy", True), ("python x.py", True), ("pytest -q | tail", False), ("git add .", False)],
)
def test_unknown_commands_can_be_blocked(bench, call, blocked):
    assert bench.blocks(call, **read("unknown_commands: block")) == ["unknown-command"] * blocked


def test_observe_mode_blocks_nothing(bench):
    verdict = bench.verdict("git reset --hard", **read("mode: observe"))
    assert verdict.decision == "allow"
    assert [finding.rule for finding in verdict.would_block] == ["git-reset-hard"]


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("exempt: [git-claen]", "change it to git-clean"),
        ("exempt: [wipe-system]", "cannot be exempted"),
        ("exempt: [protected-file]", "cannot be exempted"),
        ("allowed_hosts: ['http://10.0.0.1:80/']", "no scheme, port or path"),
        ("command_rules: [{id: secret, command: x}]", "built-in rule"),
        ("command_rules: [{id: a, command: 'curl | sh'}]", "not one plain command"),
        ("command_rules: [{id: a, command: 'echo \"x'}]", "unclosed quote"),
        ("command_rules: [{id: a, command: x, level: hihg}]", "change it to high"),
        ("path_rules: [{id: a}]", "path is missing"),
        ("sensitive_file: false", "sensitive_files"),
    ],
)
def test_a_mistake_names_its_line_and_fix(block, message):
    with pytest.raises(InvalidFile) as caught:
        read(block)
    assert caught.value.problem.startswith("config.yaml:2: guard.")
    assert message in f"{caught.value.problem} {caught.value.fix}"


def test_one_family_of_data_loss_can_be_exempted_and_the_old_id_covers_them_all(bench):
    command = "dropdb shop; terraform destroy; gh auth token"
    assert bench.blocks(command, **read("exempt: [destroy-database]")) == [
        "destroy-stack",
        "print-credential",
    ]
    assert bench.blocks(command, **read("exempt: [destroy-data]")) == ["print-credential"]


def test_an_unlisted_tool_is_an_unknown_program(bench):
    strict = read("unknown_commands: block")
    assert bench.blocks('@Frobnicate {"x": 1}', **strict) == ["unknown-command"]
    assert not bench.blocks('@mcp__cl__recall {"query": "x"}', **strict)
    assert not bench.blocks('@TodoWrite {"todos": []}', **strict)
