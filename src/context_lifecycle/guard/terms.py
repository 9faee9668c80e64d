"""What a lease grants."""

from __future__ import annotations

from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


class Scope(Record):
    """Where and how an agent may work. Entries are directory prefixes or globs."""

    allowed_paths: Sequence[str] = ()  # empty: anywhere
    forbidden_paths: Sequence[str] = ()
    restrict_reads: bool = False
    readable_paths: Sequence[str] = ()  # readable as well under `restrict_reads`
    allowed_tools: Sequence[str] = ()  # empty: any
    mutation_policy: str = "write_allowed"  # or read_only, or destructive_allowed
    sandbox: bool = False  # the kernel enforces it too
    root: str = ""  # what relative entries start from; empty: the checkout being worked in


class Limits(Record):
    """None is no limit."""

    minutes: float | None = None
    counted_from: float = 0.0  # `minutes` run from here if that is after the session's start
    expires_at: float | None = None  # seconds since the epoch
    tool_calls: int | None = None
    subagents: int | None = None
    tokens: int | None = None
    context_tokens: int | None = None
    escalate_after_minutes: float | None = None
    escalate_after_failures: int | None = None
    usd: float | None = None


class Terms(Record):
    scope: Scope = Scope()
    limits: Limits = Limits()
