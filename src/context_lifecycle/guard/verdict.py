"""What the rules conclude."""

from __future__ import annotations

from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

PREFIX = "ContextGuard: "
WARNING_PREFIX = "ContextGuard warning: "


class Finding(Record):
    """One rule that fired: what happened, and a next step that is itself allowed."""

    rule: str
    problem: str
    fix: str = ""
    blocks: bool = True  # otherwise it warns
    once: str = ""  # a key in `Usage.told` that keeps a warning from being repeated

    @property
    def text(self) -> str:
        prefix = PREFIX if self.blocks else WARNING_PREFIX
        return f"{prefix}{self.problem} {self.fix}".rstrip() + f" [{self.rule}]"


class Verdict(Record):
    """Every rule that fired. A block wins over a warning."""

    findings: tuple[Finding, ...] = ()
    ends_turn: bool = False
    would_block: tuple[Finding, ...] = ()  # what observe mode let through

    @property
    def decision(self) -> Literal["allow", "warn", "block"]:
        if any(finding.blocks for finding in self.findings):
            return "block"
        return "warn" if self.findings else "allow"

    @property
    def rules(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(finding.rule for finding in self.findings))

    @property
    def reason(self) -> str:
        """The first block, in the words that the agent reads; empty when nothing blocks."""
        return next((finding.text for finding in self.findings if finding.blocks), "")

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(f.text for f in self.findings if not f.blocks))
