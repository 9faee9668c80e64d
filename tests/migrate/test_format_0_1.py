"""What users of format 0.1 rely on, in the order: commands, hooks, documents, Python."""

import json
import re

import pytest
import yaml

from context_lifecycle import models
from context_lifecycle.models.capsule import CapsuleExclusions
from context_lifecycle.models.checkpoint import RelaunchMetadata
from tests.project import CL
from tests.workplace import Workplace

FIELDS = {
    models.InvestigationCapsule: """capsule_id schema_version created_at updated_at created_by
        parent_capsule_id related_checkpoint_id status current_blocker current_phase
        failing_invariant active_hypotheses evidence_paths recent_failures attempted_remediations
        next_actions safety_constraints known_safe_boundaries exclusions handoff_notes""",
    CapsuleExclusions: "reload_forbidden retry_forbidden",
    models.LoopCheckpoint: """checkpoint_id schema_version created_at updated_at
        parent_checkpoint_id active_capsule_ids orchestrator_cycle_id last_completed_cycle
        current_phase current_operational_state latest_worker_outputs unresolved_blockers
        next_scheduled_action next_wakeup_reason relaunch_metadata compaction_status orchestrator
        operator_summary""",
    RelaunchMetadata: "relaunch_command relaunch_args environment",
    models.Orchestrator: """last_compacted_at current_cycle_id active_capsule_ids active_worker_ids
        next_allowed_action context_risk""",
    models.ContextRisk: """long_lived_session high_parallelism subagent_heavy checkpoint_stale
        reload_scope_too_large""",
    models.WorkerHandoff: """handoff_id created_at schema_version source_checkpoint_id
        source_capsule_id target_worker_id task_description input_capsule_id input_artifacts
        expected_output completion_criteria validation_command escalation_condition worker_scope
        lease expires_at""",
    models.WorkerScope: """repo allowed_paths forbidden_paths allowed_tools allowed_subagents
        mutation_policy""",
    models.Lease: "max_minutes max_tool_calls max_subagents expires_at escalation_required_after",
    models.CLConfig: "clp_version repo guard loop workers watchers injection",
    models.GuardConfig: "require_capsule enforce_lease capsule_path checkpoint_path handoff_path",
    models.LoopConfig: "checkpoint_on_stop relaunch_command max_cycle_minutes",
}


@pytest.fixture
def bare(tmp_path):
    """An anchor with no config and no Git, inside a session."""
    place = Workplace(tmp_path)
    place.session = f".context/sessions/{place.start('.')}"
    return place


def context(place, *args, **options):
    return place.cl("context", *args, **options).stdout


def test_session_start(place):
    lines = place.cl("session", "start", place.root).stdout.splitlines()
    assert lines[0] == f'export CL_ANCHOR="{place.root}"'
    assert re.fullmatch(r'export CL_SESSION_ID="s-\d{4}-\d\d-\d\d-[0-9a-f]+"', lines[1])
    (place.home / "link").symlink_to(place.root)
    [line] = place.cl("session", "start", "~/link", "--json", "--require-clean").stdout.splitlines()
    session = json.loads(line)["session_id"]
    assert json.loads(line) == {
        "anchor": str(place.root),
        "session_id": session,
        "manifest_name": "repo",
    }
    for folder in ("active", "checkpoints", "handoffs"):
        assert (place.root / ".context/sessions" / session / folder).is_dir()


def test_the_eval_idiom_and_the_shell(tmp_path):
    place = Workplace(tmp_path, 'it\'s $a "repo"')
    script = '''eval $("$0" session start .); echo "$CL_ANCHOR"
    eval $("$0" session end); echo "[$CL_ANCHOR]"'''
    assert place.run("sh", "-c", script, CL).stdout == f"{place.root}\n[]\n"
    shell = place.run(CL, "session", "start", ".", "--shell", env={"SHELL": "/usr/bin/env"})
    assert f"CL_ANCHOR={place.root}\n" in shell.stdout and shell.stderr


def test_exit_codes(place):
    place.write("dirty.txt")
    for code, args in [
        (1, "session start ./nowhere"),
        (1, "session start unregistered"),
        (1, "session start . --json --shell"),
        (4, "session start . --require-clean"),
        (4, "session start ~ --require-clean"),
        (2, "session start --no-such-flag"),
        (1, "session show"),
        (0, "session end"),
        (0, "session prune"),
        (3, "session prune ~"),
        (2, "context hydrate"),
        (1, "context hydrate --lineage a"),
    ]:
        place.cl(*args.split(), code=code)
    place.cl("session", "prune", cwd=place.home, code=1)


def test_session_show_and_end(bare):
    session = bare.env["CL_SESSION_ID"]
    padded = {name: f" {bare.env[name]} " for name in ("CL_ANCHOR", "CL_SESSION_ID")}
    shown = bare.cl("session", "show", env=padded).stdout
    assert shown == f"CL_ANCHOR={bare.root}\nCL_SESSION_ID={session}\n"
    for flags, folder in ((["--no-archive"], "sessions"), ([], "archived")):
        assert bare.cl("session", "end", *flags).stdout == "unset CL_ANCHOR CL_SESSION_ID\n"
        assert [p.parent.name for p in bare.root.glob(f".context/*/{session}")] == [folder]


def test_hydrate_and_peek(bare):
    bare.write(f"{bare.session}/active/list.yaml", "- not a mapping\n")
    printed = context(bare, "hydrate", "--lineage", "list", "--work-item", "-", stdin='{"n": 1}')
    assert printed.startswith('{\n  "lineage_id"')
    hydrated = json.loads(printed)
    assert hydrated["capsule"].pop("created_at")
    names = {"lineage_id": "list", "session_id": bare.env["CL_SESSION_ID"]}
    assert hydrated == names | {
        "anchor_path": str(bare.root),
        "capsule": names | {"status": "fresh", "work_item": {"n": 1}},
        "latest_checkpoint": None,
        "active_handoff": None,
        "fresh": True,
    }
    bare.write(f"{bare.session}/active/a.yaml", "status: active\n")
    bare.write(f"{bare.session}/checkpoints/c.yaml", "lineage_id: other\n")
    bare.write(f"{bare.session}/handoffs/g.yaml", "lineage_id: a\n")
    bare.write(f"{bare.session}/handoffs/h.yaml", "lineage_id: other\n")
    hydrated = json.loads(context(bare, "hydrate", "--lineage", "a"))
    assert hydrated["latest_checkpoint"] == {"lineage_id": "other"}
    assert (hydrated["active_handoff"], hydrated["fresh"]) == ({"lineage_id": "a"}, False)
    item = bare.write("item.json", '{"id": "b", "lineage": "a", "lineage_id": ""}')
    assert json.loads(context(bare, "peek", "--work-item", f"@{item}")) == {"status": "active"}
    assert context(bare, "peek") == context(bare, "peek", "--work-item", '{"id": "b"}') == ""


@pytest.mark.parametrize(
    ("result", "file"),
    [
        ({"z": 1, "a": 2}, "active/job"),
        ({"kind": "capsule", "handoff_id": "h"}, "active/job"),
        ({"kind": "handoff"}, "handoffs/job"),
        ({"handoff_id": "h", "checkpoint_id": "c"}, "handoffs/h"),
        ({"worker_scope": {}, "worker_id": "w"}, "handoffs/w"),
        ({"checkpoint_id": "c", "session_id": "mine"}, "checkpoints/c"),
        ({"orchestrator": {}}, "checkpoints/????-??-??T??-??-??Z*"),
    ],
)
def test_capture(bare, result, file):
    assert context(bare, "capture", "--lineage", "job", "--result", json.dumps(result)) == ""
    [path] = bare.root.glob(f"{bare.session}/{file}.yaml")
    saved = yaml.safe_load(path.read_bytes())
    assert list(saved)[: len(result)] == list(result)
    assert (
        saved.items()
        >= ({"lineage_id": "job", "session_id": bare.env["CL_SESSION_ID"]} | result).items()
    )
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", saved["captured_at"])


def risk(flag):
    return {"checkpoints": {"orchestrator": {"context_risk": {flag: True}}}}


def scope(**fields):
    return {"handoffs": {"worker_scope": fields}}


EXPIRED = {"handoffs": {"expires_at": "2020-01-01T00:00:00"}}


@pytest.mark.parametrize(
    ("documents", "tool", "outcome"),
    [
        ({}, "Write", "allow"),
        (
            {"config": {"guard": {"require_capsule": True}}, "active": {"status": "x"}},
            "Read",
            "block",
        ),
        (EXPIRED, "Read", "block"),
        (EXPIRED | {"config": {"guard": {"enforce_lease": False}}}, "Read", "allow"),
        (scope(allowed_paths=["src/"], forbidden_paths=["src/"]), "Edit", "block"),
        (scope(allowed_paths=["docs/"]), "Write", "block"),
        (scope(allowed_paths=["src/"], forbidden_paths=[""]), "Write", "allow"),
        (scope(mutation_policy="read_only"), "Write", "block"),
        ({"handoffs": {"lease": {"max_subagents": 0}}}, "Agent", "block"),
        (risk("high_parallelism"), "Agent", "block"),
        (risk("subagent_heavy"), "Agent", "warn"),
        (risk("long_lived_session"), "Write", "warn"),
        (risk("checkpoint_stale"), "Read", "block"),
        (risk("reload_scope_too_large"), "Read", "warn"),
    ],
)
def test_pre_tool_use(bare, documents, tool, outcome):
    for folder, document in documents.items():
        name = ".context/config.yaml" if folder == "config" else f"{bare.session}/{folder}/a.yaml"
        bare.write(name, yaml.safe_dump(document))
    payload = json.dumps({"tool_name": tool, "tool_input": {"path": "src/a.py"}})
    answer = bare.run(CL, "hook", "pre_tool_use", stdin=payload, code=2 * (outcome == "block"))
    assert answer.stderr.startswith("ContextGuard") == (outcome != "allow")
    if outcome == "block":
        assert json.loads(answer.stdout) == {"decision": "block", "reason": answer.stderr.strip()}
        assert answer.stderr.startswith("ContextGuard: ")
    else:
        assert answer.stdout == ""


def test_stop_with_nothing_to_save(bare):
    assert bare.run(CL, "hook", "stop", stdin="{}").stdout == ""


@pytest.mark.parametrize("model", FIELDS)
def test_documents_keep_their_fields_and_all_are_optional(model):
    assert set(FIELDS[model].split()) <= set(model().model_dump())


def test_model_methods_and_unknown_keys():
    capsule = models.InvestigationCapsule.model_validate({"ticket": 7, "exclusions": {"x": 1}})
    assert capsule.is_well_formed() == (False, "missing:capsule_id,status")
    assert (capsule.model_dump()["ticket"], capsule.model_dump()["exclusions"]["x"]) == (7, 1)
    handoff = models.WorkerHandoff.model_validate(EXPIRED["handoffs"])
    assert handoff.is_lease_expired()
    handoff.lease.expires_at = "2999-01-01T00:00:00+02:00"
    assert not handoff.is_lease_expired()
