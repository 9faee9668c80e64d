"""Input that is huge, deep or broken. None of it is run."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from context_lifecycle.shell.syntax import MOST_BYTES
from tests.guard_cases import Bench

NESTINGS = [
    ("echo $(", ")"),
    ('echo "$(', ')"'),
    ("( ", " )"),
    ("{ ", "; }"),
    ("if true; then ", "; fi"),
    ("for a in b; do ", "; done"),
    ("cat <(", ")"),
    ("nice ", ""),
    ("eval ", ""),
]
SYMBOLS = "; & && || | ( ) { } < > >> << <<< <( $( $(( ${ ` ' \" \\ $ # = * [ ] [[ ]] ;; ! - -- ~"
KEYWORDS = "if then fi for in do done while case esac function"
WORDS = "cd cp find xargs git sed sh -c eval python tar read printf -exec {} a 1 src ../ $@"
TOKENS = [*f"{SYMBOLS} {KEYWORDS} {WORDS}".split(), "\0", "\n", chr(0xD800)]


@pytest.mark.parametrize(("opener", "closer"), NESTINGS)
def test_nesting_is_followed_up_to_the_limit_and_refused_past_it(bench, opener, closer):
    def nested(levels):
        return bench.verdict(opener * levels + "git clean -fd" + closer * levels)

    assert nested(95).rules == ("git-clean",)
    assert "nested more than 100 levels" in nested(105).reason
    assert nested(2000).rules == ("unreadable-call",)


def test_size(bench):
    assert not bench.blocks("echo " + "a" * (MOST_BYTES - 5))
    assert "longer than 1 MB" in bench.verdict("echo " + "a" * MOST_BYTES).reason
    assert "longer than 1 MB" in bench.verdict("echo " + "é" * (MOST_BYTES // 2)).reason


@pytest.mark.parametrize(
    "command",
    [
        "a=xx; " + "a=$a$a; " * 60,
        "f0() { :; }; "
        + "".join(f"f{n + 1}() {{ f{n}; f{n}; f{n}; }}; " for n in range(18))
        + "f18",
    ],
    ids=["doubling", "functions"],
)
def test_a_short_command_that_expands_without_end_is_refused(bench, command):
    assert "too much work" in bench.verdict(command).reason


def test_a_glob_over_an_endless_tree_ends(tmp_path):
    bench = Bench(tmp_path)
    for name in ("a", "b", "c"):
        (bench.root / name).symlink_to(".")
    assert bench.blocks("ls " + "*/" * 30 + "x; git clean -fd") == ["git-clean"]


def test_long_loops_are_not_refused(bench):
    values = " ".join(map(str, range(200)))
    loops = "".join(f"for {name} in {values}; do " for name in "abc")
    assert not bench.blocks(loops + "echo $a$b$c" + "; done" * 3)


@pytest.mark.parametrize("rest", ["; fi", "; echo 'open", " && (", "; echo $(", "\n}\n", " |"])
def test_what_can_be_read_of_a_broken_command_is_checked(bench, rest):
    assert bench.blocks("git clean -fd" + rest) == ["git-clean"]
    assert bench.blocks("ls" + rest) == []
    assert bench.blocks("ls" + rest, unknown_commands="block") == ["unknown-command"]


@settings(max_examples=500)
@given(st.lists(st.tuples(st.sampled_from(TOKENS), st.sampled_from(["", " "])), max_size=14))
def test_any_text_can_be_analysed(bench, tokens):
    assert not bench.shell("".join(map("".join, tokens))).unreadable
