import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("command", "argv"),
    [
        ("cl status", ["cl", "status"]),
        ("cl status 2>&1  # why\n", ["cl", "status"]),
        ("cl a \\\n  'b; c' \"d > e\" f\\ g ''", ["cl", "a", "b; c", "d > e", "f g", ""]),
        ("cl $'a\\nb'", ["cl", "a\nb"]),
        ("cl \"$(cat <<'E'\nIt's `done` $(x)\nE\n)\"", ["cl", "It's `done` $(x)"]),
    ],
)
def test_a_lone_literal_command(bench, command, argv):
    assert list(bench.shell(command).literal_argv) == argv


@pytest.mark.parametrize(
    "command",
    [
        *("cl a; ls", "cl a && ls", "cl a | cat", "cl a\nls", "cl a &", "(cl a)", "{ cl a; }"),
        *("cl a > b", "cl a < b", "A=1 cl a", "cl $A", 'cl "$(ls)"', "cl `ls`", "cl <(ls)"),
        *("cl *", "cl ~", "cl {a,b}", "cl 'a", "", 'cl "$(cat <<E\n$(ls)\nE\n)"'),
        "cl \"$(cat <<'E'\na\nE\nls\n)\"",
    ],
)
def test_nothing_may_ride_along(bench, command):
    assert bench.shell(command).literal_argv == ()


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), max_size=4))
def test_any_quoted_text_comes_back(bench, words):
    assert bench.shell(shlex.join(["cl", *words])).literal_argv == ("cl", *words)
