"""`cl hook`, as help and completion see it. A real call is dispatched before Typer loads."""

from __future__ import annotations

from typing import Annotated

import typer


def command(
    event: Annotated[str, typer.Argument(help="Such as pre_tool_use, stop or session_start.")],
    runtime: Annotated[
        str, typer.Option(help="claude or codex. With plain, exit 0 allows and exit 2 blocks.")
    ] = "plain",
) -> None:
    """Answer one hook event, read as JSON from standard input."""
