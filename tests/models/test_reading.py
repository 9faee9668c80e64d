"""Documents as people type them, and what they are told when one is wrong."""

import pytest

from context_lifecycle.config.documents import parse_document
from context_lifecycle.errors import InvalidFile
from context_lifecycle.models import CLConfig, InvestigationCapsule, LoopCheckpoint, WorkerHandoff
from context_lifecycle.models.handoff import terms_of

pytestmark = pytest.mark.usefixtures("scratch_environment")

HANDOFF = """\
created_at: "2027-01-01T10:00:00Z"
task_description: Répare le café
worker_scope:
  allowed_paths:
    - src/
lease:
  max_tool_calls: 3
  expires_at: "2027-01-01T11:00:00Z"
"""
BOMB = "a0: &a0 [x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


def read(text, model=WorkerHandoff):
    return parse_document(text if isinstance(text, bytes) else text.encode(), model, "f.yaml")


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("\ufeff" + HANDOFF, id="BOM"),
        pytest.param(HANDOFF.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(HANDOFF.encode("utf-16"), id="UTF-16"),
        pytest.param(HANDOFF.replace('"', ""), id="unquoted times"),
        pytest.param(HANDOFF.replace("T11:00:00Z", " 12:00:00 +01:00"), id="an offset"),
        pytest.param(HANDOFF.replace("11:00:00Z", "11:00"), id="no zone"),
        pytest.param(HANDOFF.replace("    - src/", '    - ""\n    -\n    - src/'), id="blanks"),
        pytest.param(HANDOFF.replace("\n    - src/", " src/"), id="one entry, no dash"),
        pytest.param(HANDOFF.replace("calls: 3", 'calls: "3"'), id="a quoted number"),
        pytest.param(HANDOFF + "  max_minutes:\n  max_tokens: 0\n", id="null and 0"),
        pytest.param(HANDOFF.replace("  expires_at", "expires_at"), id="the older deadline"),
    ],
)
def test_the_same_terms_however_they_are_typed(text):
    assert terms_of(read(text)) == terms_of(read(HANDOFF))
    assert read(text).task_description == "Répare le café"


@pytest.mark.parametrize(
    ("model", "text", "parts"),
    [
        (WorkerHandoff, "lease:\n  max_tool_cals: 3", ["2: lease.max_tool_cals", "max_tool_calls"]),
        (WorkerHandoff, "leese:\n  max_tool_calls: 3", ["1: leese", "rename it to lease"]),
        (WorkerHandoff, "max_tool_calls: 3", ["1: max_tool_calls", "under `lease:`"]),
        (WorkerHandoff, "lease:\n  max_tool_calls: -2", ["2: lease.max_tool_calls"]),
        (WorkerHandoff, "lease:\n  max_tool_calls: true", ["2: lease.max_tool_calls", "a number"]),
        (WorkerHandoff, "lease:\n  max_minutes: .nan", ["2: lease.max_minutes"]),
        (WorkerHandoff, "lease:\n  expires_at: soon", ["2: lease.expires_at", "ISO 8601"]),
        (WorkerHandoff, "lease:\n  max_minutes: 1\n  max_minutes: 9", ["3: lease", "duplicate"]),
        (WorkerHandoff, "worker_scope:\n  mutation_policy: readonly", ["2: ", "to read_only"]),
        (WorkerHandoff, "worker_scope:\n  forbidden_paths: a/, b/", ["2: ", "several entries"]),
        (WorkerHandoff, "lease:\n\tmax_minutes: 1", ["2: not valid YAML", "indent with spaces"]),
        (WorkerHandoff, b"task_description: caf\xe9", ["1: ", "save it as UTF-8"]),
        (WorkerHandoff, 'schema_version: "0.2"', ["schema_version is 0.2", "upgrade"]),
        (CLConfig, 'clp_version: "7.0"', ["clp_version is 7.0", "upgrade"]),
        (WorkerHandoff, "# nothing yet\n", ["is empty"]),
        (
            WorkerHandoff,
            "worker_scope:\n  forbidden_paths:\n    -\xa0a/",
            ["2: ", "ordinary space"],
        ),
        (CLConfig, "repo:\xa0a\nloop: {}", ["no-break spaces"]),
        (CLConfig, "```yaml\nrepo: a\n```", ["Markdown fence"]),
        (CLConfig, "- a list", ["1: the document", "a mapping"]),
        (CLConfig, "default_worker: fixr\nworkers: [{id: fixer}]", ["1: default_w", "use fixer"]),
        (CLConfig, "workers:\n- id: a\n  forbiden_paths: [x]", ["3: workers[0].forbiden_paths"]),
        (CLConfig, "x: !!python/object/apply:os.getpid []", ["1: not valid YAML"]),
        (CLConfig, BOMB, ["aliases expanded"]),
        (CLConfig, "a: &a [*a]", ["aliases expanded"]),
        (CLConfig, "a: " + "[" * 5000, ["nested more than 50"]),
        (CLConfig, "#" * 1_000_001, ["larger than 1,000,000 bytes"]),
        (LoopCheckpoint, "context_risk: {checkpoint_stale: true}", ["under `orchestrator:`"]),
    ],
    ids=lambda value: str(getattr(value, "__name__", value))[:30],
)
def test_a_mistake_is_named_with_its_place_and_fix(model, text, parts):
    with pytest.raises(InvalidFile) as raised:
        read(text, model)
    assert all(part in str(raised.value) for part in ["f.yaml", "Fix: ", *parts]), raised.value


def test_prose_keeps_unknown_keys_and_its_own_spelling():
    capsule = read("ticket: 1.10\nnext_actions:\n- Fix: the parser\n- no", InvestigationCapsule)
    assert capsule.model_dump()["ticket"] == "1.10"
    assert capsule.next_actions == ["Fix: the parser", "no"]
    assert read("status: Resolved.", InvestigationCapsule).is_finished


@pytest.mark.parametrize(
    ("scope", "lease", "limit"),
    [(None, None, None), (0, None, 0), (None, 0, 0), (3, -1, 3), (3, 2, 2), (-1, -1, None)],
)
def test_the_smaller_subagent_limit_binds(scope, lease, limit):
    handoff = WorkerHandoff.model_validate(
        {"worker_scope": {"allowed_subagents": scope}, "lease": {"max_subagents": lease}}
    )
    assert terms_of(handoff)["limits"].get("subagents") == limit
