"""No id leads out of its folder, whichever way it comes in."""

import json

import pytest

from tests.project import CL

COMMANDS = [
    *(f"session {verb} ID" for verb in ("resume", "end")),
    *(f"{name} --session ID" for name in ("session show", "status", "brief", "log", "report")),
    *(f"lease {verb} --session ID" for verb in ("renew", "revoke")),
    *(f"capsule {verb} ID" for verb in ("new", "update", "show")),
    "checkpoint --summary s --session ID",
    "handoff show ID",
    "handoff issue --task t --session ID",
    "handoff issue --task t --worker ID",
    "run --handoff ID -- true",  # which takes it for a file, and finds none
    "manifest add ID .",
    "manifest remove ID",
    "context hydrate --lineage ID",
    "context capture --lineage ID",
    "context capture --lineage a --session ID",
    'context peek --work-item {"id":"ID"}',
    *(
        f'context capture --lineage a --result {{"{k}":"ID"}}'
        for k in ("handoff_id", "checkpoint_id")
    ),
    'context capture --lineage a --result {"kind":"handoff","worker_id":"ID"}',
]


@pytest.mark.parametrize("name", ["../x", ".."])
def test_every_command_refuses_it(place, name):
    place.start()
    place.cl("capsule", "new")
    place.write(".context/x/active/a.yaml", "status: active\n")  # where `../x` would lead
    before = place.files()
    for command in COMMANDS:
        refusal = place.cl(*command.replace("ID", name).split(), code=None)
        assert refusal.returncode and (name in refusal.stderr or "--handoff" in command), command
        assert "this is a bug" not in refusal.stderr, command
    for command in (
        "status",
        "checkpoint --summary s",
        "context capture --lineage a",
        "session resume",
    ):
        refusal = place.cl(*command.split(), env={"CL_SESSION_ID": name}, code=1)
        assert "not a valid session id" in refusal.stderr
    assert place.files() == before
    assert not (place.home / ".local/state/cl/manifests.json").exists()


def test_the_hook_refuses_it_in_the_environment_and_defuses_it_from_a_host(place):
    call = {"tool_name": "Read", "tool_input": {"file_path": "README.md"}}
    env = {"CL_ANCHOR": str(place.root), "CL_SESSION_ID": "../x"}
    place.run(CL, "hook", "pre_tool_use", stdin=json.dumps(call), env=env, code=2)
    host = place.host()
    host.host_id = "../../../x"
    assert host.read(agent_id="../../../../../x").allowed
    assert list(place.root.parent.rglob("x*")) == []


@pytest.mark.parametrize("field", ["resumed_from", "issuers"])
def test_a_document_cannot_smuggle_it_in(place, field):
    place.write(".context/x/checkpoints/c.yaml", "operator_summary: from outside\n")
    place.write(".context/sessions/s/session.yaml", f"{field}: ../x\nresumed_checkpoint_id: c\n")
    assert "from outside" not in place.cl("brief", "--session", "s", code=None).stdout
    assert "../x" in place.cl("check", code=1).stdout
