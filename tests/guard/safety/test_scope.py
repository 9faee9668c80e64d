import pytest

from context_lifecycle.guard.facts import Scope
from context_lifecycle.guard.safety.scope import change_is_out_of_scope
from tests.guard_cases import PROFILES, Bench, make_files

SCOPED = PROFILES["scoped"]


@pytest.mark.parametrize(
    ("call", "blocked"),
    [
        ("cat src/app.py docs/guide.md", False),
        ("cat .context/config.yaml /tmp/log", False),
        ("ls infra", False),
        ("cat README.md", True),
        ("grep -r x .", True),
        ("cat src/link/prod.tf", True),
        ('@Read {"file_path": "/etc/hosts"}', True),
    ],
)
def test_restricted_reads(bench, call, blocked):
    scope = Scope(allowed_paths=["src"], readable_paths=["docs"], restrict_reads=True)
    assert bench.blocks(call, scope) == ["outside-readable-paths"] * blocked


def test_an_issuers_scope_binds_its_worker(bench):
    assert not bench.blocks("touch src/a", Scope(), SCOPED)
    assert bench.blocks("touch docs/a", Scope(), SCOPED) == ["outside-allowed-paths"]
    assert bench.blocks("git reset --hard", PROFILES["destructive"], Scope()) == ["git-reset-hard"]


@pytest.mark.parametrize(
    ("command", "rules"),
    [
        ("touch src/a.py", []),
        ("touch docs/a.md", ["outside-allowed-paths"]),
        ("cat src/link/prod.tf", ["forbidden-path"]),
        ("cat {repo}/infra/prod.tf", ["forbidden-path"]),
    ],
)
@pytest.mark.parametrize("worktree", ["repo/.claude/worktrees/one", "beside"])
def test_scope_holds_in_a_worktree(tmp_path, worktree, command, rules):
    bench = Bench(tmp_path)
    folder = bench.root.parent / worktree
    make_files(folder)
    bench.places = bench.places.replace(checkout=str(folder), other_checkouts=(str(bench.root),))
    assert bench.blocks(f"cd {folder} && {command}", SCOPED) == rules


def test_notes_and_the_sessions_own_documents_are_always_writable(bench):
    call = "echo x | tee ~/notes/a.md .context/sessions/me/active/capsule.yaml"
    assert not bench.blocks(call, SCOPED, PROFILES["readonly"])
    assert bench.blocks("echo x > ~/a.md", SCOPED) == ["outside-allowed-paths"]


@pytest.mark.parametrize(
    ("path", "profile", "expected"),
    [
        ("src/app.py", "scoped", False),
        ("src/vendor/lib.py", "scoped", True),
        ("docs/", "scoped", True),
        ("/tmp/x", "scoped", False),
        ("src/app.py", "readonly", True),
        ("docs/guide.md", "open", False),
    ],
)
def test_change_is_out_of_scope(bench, path, profile, expected):
    assert change_is_out_of_scope(path, [PROFILES[profile]], bench.places) == expected
