import pytest
import typer
from hypothesis import given, settings
from hypothesis import strategies as st

from context_lifecycle.cli.checkpoint import checkpoint_command
from context_lifecycle.errors import UsageError
from context_lifecycle.lifecycle.saving import FLAGS, progress_from, progress_in

ODD = ["--sum", "--summary=", "--next=a=b", "--done=1", "--", "-x", "x", " ", "--summary=--done"]


@pytest.fixture(scope="module")
def parser():
    app = typer.Typer(add_completion=False)
    app.command()(checkpoint_command)
    return typer.main.get_command(app)


def outcome(read):
    try:
        return read().digest
    except (UsageError, typer.TyperException):
        return "refused"


@settings(max_examples=300)
@given(st.booleans(), st.lists(st.sampled_from([*FLAGS, *ODD]), max_size=5))
def test_the_hook_saves_what_the_command_would(parser, has_summary, words):
    words = ["--summary", "half"] * has_summary + words
    by_command = outcome(lambda: progress_from(parser.make_context("cl", list(words)).params))
    assert outcome(lambda: progress_in(words)) == by_command
