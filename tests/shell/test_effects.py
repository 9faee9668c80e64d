"""What commands are predicted to do. None of them is run."""

import pytest

from context_lifecycle.guard.catalogue import DANGERS
from context_lifecycle.shell.programs import service_tables
from context_lifecycle.shell.programs.common import COMMON
from context_lifecycle.shell.programs.development import DEVELOPMENT
from context_lifecycle.shell.programs.dispatch import HANDLERS, SERVICES
from context_lifecycle.shell.programs.rows import ROLES, RUNNERS, TRAITS, Row

SYNTAX = [
    ("echo a > b 2>> c < README.md", "write:b write:c read:README.md"),
    ("echo a >/dev/null 2>&1 >&2", ""),
    ("echo '> a' \"| rm b\" \\> c # > d", ""),
    ("[[ a > b ]] && (( 1 > 2 )); echo $((3 > 4))", ""),
    ("cd src && touch a; cd .. ; touch b", "write:src/a write:b"),
    ("(cd src; touch a); touch b", "write:src/a write:b"),
    ("cd missing; touch a", "write:a"),
    ("pushd src; popd; touch a", "write:a"),
    ('d=src; f="$d/a b"; touch "$f" $f', "write:src/a_b write:src/a write:b"),
    ("f=src/app.py; touch ${f%.py}.bak ${f##*/} ${g:-c}", "write:src/app.bak write:app.py write:c"),
    ("touch src/{a,b}.py ~/c", "write:src/a.py write:src/b.py write:~/c"),
    ("rm src*/*.py", "delete:src/app.py delete:src2/x.py"),
    ("touch 'src/*.py'", "write:src/*.py"),
    ("touch src/$NAME.py", "write:src/?.py"),
    ("touch src/link/../a", "write:a"),
    ("rm src/link", "delete:src/link"),
    ("ln -s ../docs src/d && touch src/d/a", "write:src/d write:docs/a"),
    ("for f in a b; do touch $f; done", "write:a write:b"),
    ("if true; then touch a; else touch b; fi > c", "write:a write:b write:c"),
    ("case $1 in x) touch a;; *) touch b;; esac", "write:a write:b"),
    ('f() { touch "$1"; }; f a', "write:a"),
    ("printf 'a\\nb\\n' | while read f; do touch $f; done", "write:a write:b"),
    ("echo $(touch a) `touch b` <(touch c)", "write:a write:b write:c"),
    ("cat <<E > a\n$(touch b)\ntouch c\nE", "write:a write:b"),
    ("cat <<'E' > a\n$(touch b)\nE", "write:a"),
    ("cat <<'E' | sh\ntouch a\nE", "write:a"),
    ("echo 'touch a' > s.sh; sh s.sh", "write:s.sh read:s.sh write:a"),
    ("sudo env A=1 timeout 5 nice bash -c 'eval \"touch a\"'", "write:a"),
    ("touch a; fi (", "write:a unknown:a_command_that_does_not_parse"),
]
PROGRAMS = [
    ("head -n 5 README.md", "read:README.md"),
    ("sort -o a README.md", "write:a read:README.md"),
    ("grep -rn -e infra src", "search:src/**"),
    ("grep README.md docs/guide.md", "read:docs/guide.md"),
    ("ls -la infra", "list:infra"),
    ("jq .env a.json", "read:a.json"),
    ("sed -n p README.md", "read:README.md"),
    ("sed -i.bak s/a/b/ README.md", "write:README.md write:README.md.bak"),
    ("sed 'w a' README.md", "write:a read:README.md"),
    ("awk '$1 > 2 {print > \"a\"}' README.md", "write:a read:README.md"),
    ("cp README.md docs", "read:README.md write:docs/README.md"),
    ("cp -r docs new", "read:docs/** write:new/**"),
    ("mv -t docs README.md", "delete:README.md write:docs/README.md"),
    ("rm -rf docs", "delete:docs/**"),
    ("dd if=README.md of=a", "read:README.md write:a"),
    ("tar czf a.tgz -C src vendor", "write:a.tgz read:src/vendor/**"),
    ("gzip -k README.md", "read:README.md write:README.md.gz"),
    ("find src2 -name '*.py' -exec touch {} +", "list:src2 write:src2/x.py"),
    ("find docs -name '*.md' | xargs rm", "list:docs delete:docs/guide.md"),
    ("curl -sSo a -d @b https://example.com", "fetch:https://example.com read:b write:a"),
    ("wget https://example.com/a.zip", "fetch:https://example.com/a.zip write:a.zip"),
    ("git status && git log -5", ""),
    ("git commit -m 'rm a'", "state:."),
    ("git show HEAD:infra/prod.tf", "read:infra/prod.tf"),
    ("git -C docs mv guide.md a.md", "state:docs delete:docs/guide.md write:docs/a.md"),
    ("patch -p1 <<E\n--- a/x\n+++ b/x\nE", "write:x"),
    ("apply_patch <<'E'\n*** Add File: a\n+x\nE", "write:a"),
    ("uv run black README.md", "write:README.md"),
    ("black --check README.md", "read:README.md"),
    ("npm install", "state:."),
    ("python -c \"open('a', 'w')\"", "unknown:python write:a"),
    ("python -c \"print('open(1)')\"", "unknown:python"),
    ("node -e \"fs.unlinkSync('a')\"", "unknown:node delete:a"),
    ("perl -pi -e s/a/b/ README.md", "unknown:perl write:README.md"),
    ("frobnicate README.md missing", "unknown:frobnicate read:README.md"),
]


@pytest.mark.parametrize(("command", "expected"), SYNTAX + PROGRAMS)
def test_effects(bench, command, expected):
    effects = {bench.short(effect).replace(" ", "_") for effect in bench.shell(command).effects}
    assert effects == set(expected.split())


@pytest.mark.parametrize(
    ("command", "expected"),
    [("uv run pytest", True), ("npm run test:unit", True), ("make lint", True), ("make", False)],
)
def test_test_runs_are_recognised(bench, command, expected):
    assert any(program.runs_tests for program in bench.shell(command).programs) == expected


@pytest.mark.parametrize(
    ("command", "hides"),
    [
        *[(line, False) for line in ("cd .; cargo test", "make && pytest && echo ok", "ls | wc")],
        *[(line, False) for line in ("pytest -k 'a|b;c' 2>&1", "(cd x\npytest)", "yes | pytest")],
        *[(line, True) for line in ("pytest | tail", "pytest; echo", "pytest || true", "pytest &")],
        *[(line, True) for line in ("sh -c 'pytest; ls'", "echo $(pytest)", "mypy; pytest")],
        ("for d in a b; do pytest $d; done", True),
        ("if pytest; then echo ok; fi", True),
        ("set -euo pipefail; pytest | tail", False),
    ],
)
def test_a_failure_that_would_not_be_the_calls_is_seen(bench, command, hides):
    assert bench.shell(command).hides_test_exit == hides


@pytest.mark.parametrize(
    ("command", "leaves"),
    [
        *[(line, True) for line in ("tool &", "sh -c 'a & b'", "setsid tool", "tmux new -d tool")],
        *[(line, False) for line in ('echo "a & b"; tool', "a && b &>log 2>&1", "echo nohup")],
    ],
)
def test_a_program_that_outlives_its_call_is_seen(bench, command, leaves):
    assert bench.shell(command).leaves_running == leaves


@pytest.mark.parametrize(
    ("command", "searches"),
    [("cat a|grep x", True), ("git grep 'a; b'", True), ("rg x && ls", False), ("echo rg", False)],
)
def test_a_last_search_is_seen(bench, command, searches):
    assert bench.shell(command).ends_in_search == searches


def rows(table):
    for row in table.values():
        yield from [row] if isinstance(row, str) else rows(row)


def test_every_term_of_every_row_means_something():
    known = {*ROLES, "edit", *RUNNERS, *TRAITS, *(f"!{rule}" for rule in DANGERS), ""}
    for text in [*rows(COMMON), *rows(DEVELOPMENT)]:
        row = Row(text)
        switched = [name for _, old, new in row.switches for name in (old, new)]
        assert {*row.roles, *row.traits, *switched} <= known, text
        assert set(row.valued.values()) <= set(ROLES), text


def test_the_services_tables_are_loaded_for_their_programs():
    tables = [*service_tables.DESTRUCTIVE.values(), service_tables.CREDENTIALS]
    tables += [service_tables.TAKE_SQL, service_tables.PUBLISHING, service_tables.LIST_SETTINGS]
    named = {name for table in tables for name in " ".join(table).split()}
    assert named - {"curl"} == set(SERVICES.split())


def test_no_program_is_described_twice():
    names = " ".join([*COMMON, *DEVELOPMENT, *HANDLERS]).split()
    assert [name for name in names if names.count(name) > 1] == []
