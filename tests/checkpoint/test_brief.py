import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_lifecycle.lifecycle import opening, saving
from context_lifecycle.lifecycle.brief import Section, build_brief, lay_out
from context_lifecycle.lifecycle.requests import LeaseRequest
from context_lifecycle.lifecycle.saving import Progress
from tests.inline import make_anchor

pytestmark = pytest.mark.usefixtures("scratch_environment")

texts = st.builds(lambda text, times: text * times, st.text(max_size=9), st.integers(1, 400))
sections = st.builds(
    Section, st.just("Title"), st.lists(texts, max_size=5), st.booleans(), st.booleans()
)


@given(st.lists(sections, max_size=12), st.integers(1000, 10_000))
def test_it_fits_and_says_when_it_left_something_out(parts, size):
    brief = lay_out(parts, size)
    assert len(brief.encode()) <= size
    assert brief == lay_out(parts, None) or "cl brief --full" in brief


@pytest.mark.parametrize("size", [4000, 1500])
def test_a_long_lineage_keeps_what_matters_most_in_order(tmp_path, size):
    anchor = make_anchor(tmp_path, f"loop: {{brief_bytes: {size}}}")
    session = opening.start(anchor, LeaseRequest(task="Port the parser", budgets={"tool_calls": 9}))
    for cycle in range(4):
        tried = tuple(f"attempt {cycle}.{n} " + "é" * 200 for n in range(9))
        progress = Progress("long " * 2000, (f"step {cycle}",), tried, (f"trap {cycle}",))
        saving.save_progress(session, progress, done=False)
        session = opening.resume(session, LeaseRequest())
    brief = build_brief(session)
    assert len(brief.encode()) <= size
    order = ["Port the parser", "9 tool calls", "cl checkpoint", "trap 3", "trap 0", "step 3"]
    places = [brief.index(part) for part in [*order, "Summary: long", "left out"]]
    assert places == sorted(places)
    assert "attempt 0.0" in build_brief(session, full=True)
