"""`cl mcp`."""

from __future__ import annotations

from typing import Annotated

import typer

from context_lifecycle.cli.memory_options import StoreOption, memory_here


def command(
    store: StoreOption = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Offer recall alone.")] = False,
) -> None:
    """Serve the memory store to an MCP host, over stdio."""
    from context_lifecycle.memory.mcp_server import build_server

    build_server(memory_here(store), read_only).run("stdio")
