"""The store as MCP tools, for hosts that have no hooks or no shell."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from context_lifecycle import __version__
from context_lifecycle.errors import CLError
from context_lifecycle.memory import recall as recalling
from context_lifecycle.memory.note import NoteType
from context_lifecycle.memory.project_memory import ProjectMemory

_INSTRUCTIONS = (
    "Notes that outlive a task, shared with the user's other agents. Recall before relying on a "
    "preference or an earlier decision. The user's present instructions outrank any note."
)


@contextmanager
def _explained() -> Iterator[None]:
    """The SDK shows the model the text of a ToolError, and of no other."""
    try:
        yield
    except (CLError, OSError) as error:
        raise ToolError(str(error)) from None


def build_server(memory: ProjectMemory, read_only: bool) -> MCPServer:
    server = MCPServer("cl", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING")

    def recall(
        query: Annotated[str, Field(description="A note's name or alias, or a question.")],
        type: Annotated[str, Field(description="Only notes of this type.")] = "",
        limit: Annotated[int, Field(ge=1, le=50, description="The most results.")] = 5,
        history: Annotated[bool, Field(description="Search past checkpoints too.")] = False,
    ) -> dict[str, Any]:
        """Look up this project's notes. `status` is `match` (the note asked for, by name), `leads`
        (only similar: read before citing), `ambiguous` (ask the user which) or `none`."""
        with _explained():
            question = recalling.Question(query=query, type=type, limit=limit)
            return recalling.recall(memory.sources(history=history), question)

    def remember(
        name: Annotated[str, Field(description="A few words. An existing name updates its note.")],
        type: Annotated[NoteType, Field(description="The kind of fact.")],
        description: Annotated[str, Field(description="One line: when the note matters.")],
        body: Annotated[str | None, Field(description="The fact, and why.")] = None,
        aliases: Annotated[tuple[str, ...], Field(description="Other names for it.")] = (),
        supersedes: Annotated[tuple[str, ...], Field(description="Notes that it replaces.")] = (),
    ) -> dict[str, Any]:
        """Save one lasting fact. Not for secrets, task progress or what the code already says."""
        with _explained():
            saved = memory.created().save(
                name,
                type=type,
                description=description,
                body=body,
                aliases=aliases,
                supersedes=supersedes,
            )
            return saved.as_json()

    looks = ToolAnnotations(read_only_hint=True, open_world_hint=False)
    server.add_tool(recall, annotations=looks)
    if not read_only:
        server.add_tool(remember, annotations=ToolAnnotations(open_world_hint=False))
    return server
