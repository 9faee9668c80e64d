"""Token counts from the recorded transcripts, however the files grow or break."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_lifecycle.hosts.metering import Meter
from context_lifecycle.hosts.registry import adapter_for
from tests.project import DATA

claude, codex = adapter_for("claude"), adapter_for("codex")
pytestmark = pytest.mark.usefixtures("scratch_environment")

RECORDINGS = [
    (claude, DATA / "claude/transcript.jsonl"),
    (claude, DATA / "claude/transcript.compacted.jsonl"),
    (codex, DATA / "codex/rollout_usage.jsonl"),
]


def metered(adapter, path):
    meter = Meter(path=str(path))
    meter.advance(adapter.read_usage, set())
    return meter


def test_claude_codes_own_total():
    meters = [metered(claude, DATA / f"claude/transcript{n}.jsonl") for n in ("", ".subagent")]
    assert sum(meter.tokens for meter in meters) == 108 + 13_900 + 41_300 + 370
    assert sum(meter.cached for meter in meters) == 41_300


@given(recording=st.sampled_from(RECORDINGS), cuts=st.lists(st.floats(0, 1), max_size=6))
def test_reading_in_pieces_counts_the_same(tmp_path_factory, recording, cuts):
    adapter, source = recording
    path, data = tmp_path_factory.getbasetemp() / "growing.jsonl", source.read_bytes()
    meter, counted = Meter(path=str(path)), set()
    for share in [*sorted(cuts), 1]:
        path.write_bytes(data[: int(len(data) * share)])
        meter = Meter(**vars(meter))
        meter.advance(adapter.read_usage, counted)
    whole = metered(adapter, source)
    assert whole.tokens > 0
    assert (meter.tokens, meter.cached, meter.context) == (
        whole.tokens,
        whole.cached,
        whole.context,
    )


@pytest.mark.parametrize(
    ("adapter", "line"),
    [
        (claude, "not json"),
        (claude, '{"type": "assistant", "message": {"id": "a"}}'),
        (claude, '{"type": "assistant", "message": {"id": "a", "usage": {"input_tokens": 1e999}}}'),
        (claude, '{"type": "assistant", "message": {"id": "a", "usage": {"input_tokens": -5}}}'),
        (claude, '{"type": "assistant", "message": {"id": "a", "usage": {"renamed": 5}}}'),
        (codex, '{"type": "token_usage_record", "payload": {"usage": []}}'),
    ],
)
def test_usage_that_cannot_be_read_is_a_problem_not_zero(tmp_path, adapter, line):
    (tmp_path / "t.jsonl").write_text(line + "\n")
    assert metered(adapter, tmp_path / "t.jsonl").problem


def test_a_response_from_bedrock_is_priced_by_the_region_that_was_asked():
    message = {"id": "a", "model": "claude-opus-5-5", "usage": {"input_tokens": 1}}
    for asked, priced in [("eu.anthropic.claude-opus-5-5",) * 2, ("opus", "claude-opus-5-5")]:
        line = json.dumps({"type": "assistant", "message": message, "requestedModel": asked})
        assert claude.read_usage(line.encode()).requests[0].model == priced
