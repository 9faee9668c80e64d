"""No tree of handoffs, however it is grown and used, gets more than its root was granted."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from context_lifecycle.errors import Refused
from context_lifecycle.hooks import Holder, Limits, Scope, Terms, Usage
from context_lifecycle.lifecycle import leases, opening
from context_lifecycle.lifecycle.requests import LeaseRequest, attenuate, overlaid
from context_lifecycle.models import WorkerHandoff
from context_lifecycle.session.state import Session
from tests.inline import denial, make_anchor

pytestmark = pytest.mark.usefixtures("scratch_environment")

ISSUER = Holder(
    terms=Terms(
        limits=Limits(minutes=10, tool_calls=10, subagents=2, tokens=1000, context_tokens=500),
        scope=Scope(allowed_paths=["src/"], forbidden_paths=["src/vendor/"], allowed_tools=["Re*"]),
    ),
    usage=Usage(started_at=60, tool_calls=4, subagents=1, tokens=300),
)


def granted(lease=None, scope=None):
    asked = WorkerHandoff.model_validate({"lease": lease, "worker_scope": scope})
    return attenuate(asked, (ISSUER,), now=180)


def test_what_is_not_given_is_inherited():
    lease, scope = granted().lease, granted(scope={"forbidden_paths": ["src/gen"]}).worker_scope
    assert (lease.max_minutes, lease.max_tool_calls, lease.max_subagents) == (8, 6, 1)
    assert (lease.max_tokens, lease.max_context_tokens) == (700, 500)
    assert (scope.allowed_paths, scope.allowed_tools) == (["src/"], ["Re*"])
    assert scope.forbidden_paths == ["src/vendor/", "src/gen"]


@pytest.mark.parametrize(
    ("block", "field", "value"),
    [
        ("lease", "max_minutes", 8.1),
        ("lease", "max_tool_calls", 7),
        ("lease", "max_subagents", 2),
        ("lease", "max_tokens", 701),
        ("lease", "max_context_tokens", 501),
        ("scope", "allowed_paths", ["src2/"]),
        ("scope", "allowed_paths", ["src/../infra"]),
        ("scope", "allowed_paths", ["**/*.py"]),
        ("scope", "allowed_tools", ["Bash"]),
        ("scope", "mutation_policy", "destructive_allowed"),
    ],
)
def test_asking_for_more_is_refused_by_field(block, field, value):
    with pytest.raises(Refused, match=field):
        granted(**{block: {field: value}})


FOLDERS = ("src/", "src/a/", "src/vendor/", "docs/")
folders = st.lists(st.sampled_from(FOLDERS), max_size=2).map(tuple)
requests = st.builds(
    LeaseRequest,
    budgets=st.fixed_dictionaries(
        {}, optional={"tool_calls": st.integers(1, 6), "subagents": st.integers(0, 2)}
    ),
    allow=st.just(()) | folders,
    forbid=st.just(()) | folders,
    read_only=st.sampled_from([False, False, False, True]),
)
moves = requests | st.sampled_from([*FOLDERS, *FOLDERS, "spawn", "spawn", "revoke"])


@settings(max_examples=20)
@given(root=requests, steps=st.lists(st.tuples(st.integers(0, 9), moves), min_size=8, max_size=25))
def test_every_call_fits_every_ancestor(tmp_path_factory, root, steps):
    anchor = make_anchor(tmp_path_factory.mktemp("tree"))

    def node(session, request, above):
        return {"paths": session.paths, "asked": request, "above": above, "calls": 0, "spawns": 0}

    tree = [node(opening.start(anchor, root), root, [])]
    for index, move in steps:
        actor = tree[-1 - index % len(tree)]
        paths, line = actor["paths"], [actor, *actor["above"]]
        if isinstance(move, LeaseRequest):
            with contextlib.suppress(Refused):
                asked = overlaid(WorkerHandoff(), move, anchor)
                tree.append(node(opening.issue_handoff(anchor, Session(paths), asked), move, line))
        elif move == "revoke":
            leases.revoke(Session(paths))
            actor["revoked"] = True
        else:
            spawns, file = move == "spawn", f"{anchor}/{move}x.txt"
            fits = all(_fits(lease, move) for lease in line)
            assert fits == (not denial(paths, "Agent" if spawns else "Write", file_path=file))
            for lease in line if fits else ():
                lease["calls"] += 1
                lease["spawns"] += spawns
    for lease in tree:
        totals = Session(lease["paths"]).read().totals
        assert (totals.tool_calls, totals.subagents) == (lease["calls"], lease["spawns"])


def _fits(lease, move):
    asked = lease["asked"]
    if lease.get("revoked") or lease["calls"] == asked.budgets.get("tool_calls"):
        return False
    if move == "spawn":
        return lease["spawns"] != asked.budgets.get("subagents")
    is_inside = move.startswith(asked.allow or "") and not move.startswith(asked.forbid)
    return is_inside and not asked.read_only
