"""Every secret here is made up as the test runs."""

import random
import string

import pytest

from context_lifecycle.secrets import REDACTED, find_secret, redact

MIXED, UPPER, HEX = (
    string.ascii_letters + string.digits,
    string.ascii_uppercase + "234567",
    "0a1b2c3d4e5f6789",
)


def noise(length, alphabet=MIXED):
    return "".join(random.Random(length).choices(alphabet, k=length))


KEY_HEADER = "-----BEGIN OPENSSH " + "PRIVATE KEY-----"
TOKEN = "ghp_" + noise(36)
SECRETS = [
    ("an AWS access key", "AKIA", noise(16, UPPER)),
    ("an AWS secret key", "aws_secret_access_key = ", noise(40)),
    ("a GitHub token", "ghp_", noise(36)),
    ("a GitHub token", "github_pat_", noise(82)),
    ("a GitLab token", "glpat-", noise(20)),
    ("a Google API key", "AIza", noise(35)),
    ("an Anthropic key", "sk-ant-api03-", noise(93)),
    ("an OpenAI key", "sk-proj-", noise(100)),
    ("an API key", "sk-", noise(48)),
    ("a Stripe key", "sk_live_", noise(24)),
    ("a Slack token", "xoxb-2917403851-5820174936-", noise(24)),
    ("an npm token", "npm_", noise(36)),
    ("a Hugging Face token", "hf_", noise(34)),
    ("a DigitalOcean token", "dop_v1_", noise(64, HEX)),
    ("a private key", KEY_HEADER + "\n", noise(70)),
    ("a private key", KEY_HEADER + "\\n", noise(64)),
]


@pytest.mark.parametrize("frame", ["{}", 'KEY = "{}"', "a\\n{}\\n", "é{}，"])
@pytest.mark.parametrize(("kind", "prefix", "value"), SECRETS, ids=[row[1] for row in SECRETS])
def test_is_found_and_redacted(kind, prefix, value, frame):
    text = frame.format(prefix + value)
    assert find_secret(text) == kind
    assert value[:12] not in redact(text)
    assert redact(redact(text)) == redact(text)


@pytest.mark.parametrize(
    "text",
    [
        "ghp_" + "x" * 36,
        "ghp_...",
        "AKIA" + "IOSFODNN7EXAMPLE",
        "sk-ant-your-api-key-goes-here-and-nowhere-else",
        "sk_test_" + noise(24),
        "task-" + noise(40),
        "npm_config_registry_is_a_long_variable_name",
        noise(64, HEX),
        f'if line == "{KEY_HEADER}":',
        f"{KEY_HEADER}\n...\n",
    ],
)
def test_placeholders_and_lookalikes_pass(text):
    assert find_secret(text) is None


def test_a_secret_after_many_placeholders_is_found():
    assert find_secret(("ghp_" + "x" * 36 + "\n") * 5000 + TOKEN) == "a GitHub token"


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("DB_PASSWORD=hunter2 make run", "DB_PASSWORD=# make run"),
        ('{"api_key": "s3cr3t value"}', '{"api_key": #}'),
        ("curl -H 'Authorization: Bearer abc.def' x", "curl -H 'Authorization: Bearer #' x"),
        ("postgres://app:hunter2@db/app", "postgres://app:#@db/app"),
        ("curl -u me:hunter2 x", "curl -u me:# x"),
        ("deploy --token hunter2 --fast", "deploy --token # --fast"),
        (f"push failed for {TOKEN}.", "push failed for #."),
    ],
)
def test_redact_keeps_the_rest(text, kept):
    assert redact(text) == kept.replace("#", REDACTED)


@pytest.mark.parametrize(
    "text",
    [
        "TOKEN=$GITHUB_TOKEN make release",
        "Fix the token: it expired too early",
        "if password == other:",
        "docker run -u 1000:1000 app",
        "https://example.com:8443/a@b",
        "sort(key=len)",
    ],
)
def test_redact_leaves_ordinary_text(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    "call",
    [
        f"echo {TOKEN} > src/a.py",
        f"git push -f https://{TOKEN}@example.com/a.git",
        f"rm -rf /opt/{TOKEN}",
        f"cat {'a' * 100}/{TOKEN}/.env",
        f'@Write {{"file_path": "src/a.py", "content": "{TOKEN}"}}',
    ],
)
def test_a_block_never_repeats_the_secret(bench, call):
    verdict = bench.verdict(call)
    assert "secret" in verdict.rules
    assert all(TOKEN[4:14] not in finding.text for finding in verdict.findings)


def test_the_environments_secrets_stay_out_of_the_analysis(bench):
    action = bench.shell("deploy $API_TOKEN $REGION", {"API_TOKEN": "hunter2", "REGION": "eu"})
    assert action.programs[0].argv == ("deploy", "\ufffc", "eu")


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("echo $DEPLOY_TOKEN", True),
        ("printenv DEPLOY_TOKEN | cut -c1-30", True),
        ("echo ${DEPLOY_TOKEN:+set} ${#DEPLOY_TOKEN} $OTHER_TOKEN", False),
        ('echo "$DEPLOY_TOKEN" | docker login --password-stdin', False),
    ],
)
def test_a_credential_in_the_environment_is_not_printed(bench, command, shown):
    action = bench.shell(command, env={"DEPLOY_TOKEN": "q7" * 12})
    assert bench.blocks(action) == ["print-credential"] * shown


@pytest.mark.parametrize(
    ("command", "is_shown"),
    [
        *[(line, True) for line in ("env", "env | grep TOKEN", "printenv | sort | grep -i github")],
        *[
            (line, True)
            for line in ("export -p", "set | grep -E '^(GITHUB|CI)'", "env | grep -v A")
        ],
        ("""python -c 'import os; print(os.environ["GITHUB_TOKEN"])'""", True),
        *[(line, False) for line in ("env | grep -i proxy", "env | grep -c TOKEN", "env | wc -l")],
        *[(line, False) for line in ("env | cut -d= -f1", "env | grep -v TOKEN", "export A=b")],
        ("env | grep TOKEN | sed 's/=.*/=set/'", False),
        ("env -u GITHUB_TOKEN", False),
        ("docker run --rm app env", False),
        ("docker run --rm -e GITHUB_TOKEN app env", True),
    ],
)
def test_a_list_of_variables_is_refused_if_it_shows_a_credential(bench, command, is_shown):
    action = bench.shell(command, {"GITHUB_TOKEN": "not-a-real-value-at-all"})
    assert bench.blocks(action) == ["print-credential"] * is_shown
    assert bench.blocks(command) == []
