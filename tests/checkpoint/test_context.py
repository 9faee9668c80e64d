import json
from datetime import UTC, datetime

import pytest

import context_lifecycle as cl
from context_lifecycle import errors
from context_lifecycle.errors import Refused
from tests.workplace import Workplace

AGENT = {"CLAUDECODE": "1"}


def capture(place, result, lineage="job", **options):
    return place.cl(
        "context", "capture", "--lineage", lineage, "--result", json.dumps(result), **options
    )


def hydrate(place, lineage="job"):
    return json.loads(place.cl("context", "hydrate", "--lineage", lineage).stdout)


def test_the_python_functions(place):
    session = place.start()
    with place.inside():
        first = cl.hydrate("job", {"ticket": 7})
        assert (first.fresh, first.anchor_path, first.session_id) == (True, place.root, session)
        assert cl.peek({"id": "job"}) is None
        cl.capture("job", first.capsule | {"at": datetime(2027, 1, 2, tzinfo=UTC)})
        assert cl.peek({"id": "job"})["at"].startswith("2027-01-02")
        assert json.loads(json.dumps(cl.hydrate("job", {}).to_dict()))["fresh"] is False
        with pytest.raises(TypeError):
            cl.capture("job", ["not", "a", "dict"])
        with pytest.raises(errors.Refused):
            cl.capture("job", {"repo": "other"})


def test_the_library_never_guesses_a_session(place):
    place.start()
    place.leave()
    with place.inside(), pytest.raises(errors.SessionNotStarted):
        cl.hydrate("job", {})
    with place.inside(cwd=place.home), pytest.raises(errors.AnchorMissing):
        cl.peek({"id": "job"})


def test_a_runtime_may_name_its_own_session(place):
    place.env["CL_SESSION_ID"] = "nightly"
    before = place.files()
    assert hydrate(place)["fresh"]
    assert place.files() == before
    capture(place, {"status": "active"})
    assert place.json("status")["state"] == "active"


def test_a_captured_fresh_capsule_satisfies_require_capsule(place):
    place.configure(guard={"require_capsule": True})
    host = place.host()
    place.start()
    assert not host.read().allowed
    capture(place, hydrate(place)["capsule"])
    assert host.read().allowed


def test_unquoted_times_and_windows_files_hydrate(place):
    session = place.start()
    text = "\ufeffstatus: active\r\ncreated_at: 2027-01-02T03:04:05Z\r\n"
    place.write(f".context/sessions/{session}/active/job.yml", text)
    assert hydrate(place)["capsule"] == {"status": "active", "created_at": "2027-01-02T03:04:05Z"}


def test_a_broken_capsule_is_not_taken_for_a_missing_one(place):
    session = place.start()
    place.write(f".context/sessions/{session}/active/job.yaml", "status: [active\n")
    assert "job.yaml:2" in place.cl("context", "hydrate", "--lineage", "job", code=1).stderr


def test_checkpoints_go_by_time_and_none_overwrites_another(place):
    place.start()
    for result in (
        {"kind": "checkpoint"},
        {"kind": "checkpoint"},
        {"checkpoint_id": "chk-9"},
        {"checkpoint_id": "chk-10"},
    ):
        capture(place, result)
    assert len(place.documents("checkpoints")) == 4
    assert hydrate(place)["latest_checkpoint"]["checkpoint_id"] == "chk-10"


def test_a_resumed_session_hydrates_what_it_inherited(place):
    place.start()
    capture(place, {"status": "active", "current_phase": "bisecting"})
    checkpoint = place.checkpoint()
    capture(place, {"status": "active", "current_phase": "fixing"})
    place.resume()
    context = hydrate(place)
    assert context["capsule"]["current_phase"] == "fixing"
    assert context["latest_checkpoint"]["checkpoint_id"] == checkpoint
    place.cl("check")


def test_secrets_and_local_paths_stay_out(place):
    place.start()
    capture(
        place,
        {
            "log": f"{place.root}/a.py token=abc123",
            "db": {"password": "hunter2"},
            "max_tokens": "5",
        },
    )
    capsule = hydrate(place)["capsule"]
    assert capsule["log"] == "a.py token=[redacted]"
    assert (capsule["db"], capsule["max_tokens"]) == ({"password": "[redacted]"}, "5")


def test_a_capture_is_no_way_round_a_lease(place):
    wider = {"handoff_id": "mine", "lease": {"max_tool_calls": 9_999}}
    place.start("--tool-calls", "2")
    assert "replace the lease" in capture(place, wider, code=1).stderr
    assert place.json("status")["limits"]["tool_calls"] == 2
    place.start()
    with place.inside(AGENT), pytest.raises(Refused):
        cl.capture("job", wider)
    assert place.json("status")["limits"]["tool_calls"] == 2_000


def test_a_capture_is_no_way_round_validation(place):
    place.enter(place.json("handoff", "issue", "--task", "fix", "--validate", "false"))
    assert "validation" in capture(place, {"kind": "checkpoint", "done": True}, code=1).stderr


def test_a_dispatchers_handoff_binds_and_a_broken_one_is_not_written(place):
    place.start()
    for calls in (3, 5):
        capture(
            place,
            {"handoff_id": f"h{calls}", "repos": ["repo"], "lease": {"max_tool_calls": calls}},
        )
    refusal = capture(place, {"handoff_id": "h", "lease": {"max_tool_cals": 9}}, code=1)
    assert "rename it to max_tool_calls" in refusal.stderr
    assert place.json("status")["limits"]["tool_calls"] == 5
    assert hydrate(place)["active_handoff"]["handoff_id"] == "h5"


@pytest.mark.parametrize(
    "shape",
    [
        *({key: "NAME"} for key in ("repo", "repo_name", "repo_key")),
        *({key: ["repo", "NAME"]} for key in ("repos", "repos_touched", "targets", "target_repos")),
        {"worker_scope": {"repo": "NAME"}},
    ],
)
def test_a_capture_about_an_unlisted_repo_is_refused(place, tmp_path, shape):
    Workplace(tmp_path, "api").git("init", "-q")
    place.configure(repos=["../api"])
    place.start()
    before = place.files()
    refusal = capture(place, json.loads(json.dumps(shape).replace("NAME", "web")), code=1)
    assert "web is not a repository" in refusal.stderr
    assert place.files() == before
    capture(place, json.loads(json.dumps(shape).replace("NAME", "api")))


@pytest.mark.parametrize("given", ["{", "[1]", "{'a': 1}"])
def test_bad_json_names_its_flag(place, given):
    assert "--work-item" in place.cl("context", "peek", "--work-item", given, code=2).stderr
