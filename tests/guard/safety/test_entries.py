import pathspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from context_lifecycle.guard.facts import Places
from context_lifecycle.guard.safety.entries import Entries, alternatives, entry_within

PLACES = Places(
    host_worktrees=[".claude/worktrees"],
    anchor="/r",
    checkout="/r",
    home="/h",
    other_checkouts=("/other",),
)
NAMES = st.sampled_from(["a", "b", "ab", "a.py", "b.py", ".a", "a b"])
GLOBS = st.sampled_from(["*", "**", "*.py", "a*", "?", "[ab]", "[!a]*", "a*b"])
PATHS = st.lists(NAMES, min_size=1, max_size=4).map("/".join)
ENTRIES = st.lists(NAMES | GLOBS, min_size=1, max_size=3).map("/".join)


def covers(entry, path):
    return bool(Entries([entry], PLACES).covering(path if path[0] == "/" else f"/r/{path}"))


@pytest.mark.parametrize(
    ("entry", "path", "expected"),
    [
        ("src/", "src", True),
        ("src", "src/a/b.py", True),
        ("./src//", "src/a.py", True),
        ("src", "src2/a.py", False),
        ("src", "lib/src/a.py", False),
        (".", "anything", True),
        (".", "/elsewhere", False),
        ("*.pem", "deep/down/key.pem", True),
        ("src/*.py", "src/sub/a.py", False),
        ("src/**/*.{js,ts}", "src/a.ts", True),
        ("app/[id]", "app/[id]/page.tsx", True),
        ("~/notes", "/h/notes/a.md", True),
        ("../sibling", "/sibling/a", True),
        ("/etc", "/etc/hosts", True),
        ("infra", "/other/infra/prod.tf", True),
        ("infra", "/r/.claude/worktrees/one/infra/prod.tf", True),
    ],
)
def test_covering(entry, path, expected):
    assert covers(entry, path) == expected


@settings(max_examples=600)
@given(ENTRIES, PATHS)
def test_matches_as_gitignore_does(entry, path):
    # Unlike Git, a plain name is anchored, and `a/**` takes in `a` itself.
    line = entry if "/" not in entry and "*" in entry else "/" + entry
    while line.endswith("/**") and line != "/**":
        line = line.removesuffix("/**")
    spec = pathspec.PathSpec.from_lines("gitignore", [line])
    parts = path.split("/")
    ancestors = ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]
    assert covers(entry, path) == any(map(spec.match_file, ancestors))


@settings(max_examples=600)
@given(ENTRIES, ENTRIES, st.lists(PATHS, min_size=8, max_size=8))
def test_a_narrower_entry_covers_nothing_more(inner, outer, paths):
    if entry_within(inner, [outer]):
        assert [path for path in paths if covers(inner, path) and not covers(outer, path)] == []


@pytest.mark.parametrize(
    ("inner", "outer", "expected"),
    [
        ("src/api/", "src", True),
        ("src", "src/api", False),
        ("src/*.py", "src/", True),
        ("*.py", "src/", False),
        ("src/test_*.py", "src/*.py", True),
        ("src/../infra", "src", False),
        ("../x", ".", False),
        ("/etc", ".", False),
        ("{src,infra}/a", "src", False),
    ],
)
def test_entry_within(inner, outer, expected):
    assert entry_within(inner, [outer]) == expected


def test_braces_expand_in_order_and_within_a_limit():
    assert alternatives("{a,b}.{c,d}{}") == ["a.c{}", "a.d{}", "b.c{}", "b.d{}"]
    assert len(alternatives("{a,b}" * 40)) < 300


def test_only_a_denial_ignores_case_and_unicode_form():
    entry, path = "Caf\u00e9/*.TF", "/r/CAFE\u0301/prod.tf"
    assert Entries([entry], PLACES, denies=True).covering(path)
    assert not Entries([entry], PLACES).covering(path)
