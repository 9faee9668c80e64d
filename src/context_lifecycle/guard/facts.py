"""Everything that a decision may depend on."""

from __future__ import annotations

from context_lifecycle.guard.action import Action
from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any


class GuardSettings(Record):
    """The config's `guard:` block, as `GuardConfig.settings()` gives it."""

    mode: str = "enforce"
    require_capsule: bool = False
    enforce_lease: bool = True
    unknown_commands: str = "allow"
    dangerous_commands: bool = True
    sensitive_files: bool = True
    secrets: bool = True
    internal_addresses: bool = True
    allowed_hosts: Sequence[str] = ()
    not_sensitive: Sequence[str] = ()
    exempt: Sequence[str] = ()
    command_rules: Sequence[Mapping[str, str]] = ()  # id, command, level, message
    path_rules: Sequence[Mapping[str, Any]] = ()  # id, path, access, level, message


class Places(Record):
    """The locations that rules compare paths with. They are absolute, with symlinks resolved."""

    anchor: str  # holds `.context/`
    checkout: str  # the checkout or worktree being worked in
    home: str = ""
    temp_dirs: tuple[str, ...] = ()
    other_checkouts: tuple[str, ...] = ()  # of the same repository: scope binds there too
    source: str = ""  # the person's checkout, if the one being worked in is a run's copy of it
    session_dir: str = ""  # this session's durable folder
    user_state_dir: str = ""  # approvals and the manifest registry
    memory_store: str = ""  # notes may be written here whatever the scope
    own_program: tuple[str, ...] = ()  # the `cl` script and the interpreter that runs it
    entry_links: tuple[tuple[str, str], ...] = ()  # path entries that are symlinks; their targets
    # What the hosts' records say. A setting or a login is a file or a folder.
    host_settings: Sequence[str] = ()  # relative to any checkout
    host_files: Sequence[str] = ()  # absolute settings, `cl`'s own too, and their links' targets
    host_logins: Sequence[str] = ()
    host_scratch: Sequence[str] = ()  # folders for an agent's plans and notes; `*` is one name
    host_worktrees: Sequence[str] = ()  # where clients make worktrees, relative to a checkout
    host_variables: Sequence[str] = ()  # these tell `cl` that an agent runs it, and which
    host_programs: Sequence[str] = ()
    host_packages: Sequence[str] = ()  # pieces of the paths at which clients are installed


# Any other machine. The folder in which a container starts its commands counts as its checkout.
ELSEWHERE = Places(
    anchor="/workdir",
    checkout="/workdir",
    home="/home/user",
    temp_dirs=("/tmp", "/var/tmp", "/data/local/tmp"),
)


class Scope(Record):
    """Where and how an agent may work. Entries are directory prefixes or globs."""

    allowed_paths: Sequence[str] = ()  # empty: anywhere
    forbidden_paths: Sequence[str] = ()
    restrict_reads: bool = False
    readable_paths: Sequence[str] = ()  # readable as well under `restrict_reads`
    allowed_tools: Sequence[str] = ()  # empty: any
    mutation_policy: str = "write_allowed"  # or read_only, or destructive_allowed
    sandbox: bool = False  # the kernel enforces it too
    no_network: bool = False  # for commands in the sandbox
    pass_env: Sequence[str] = ()  # secrets that the sandbox lets in, once the user has approved
    pass_path: Sequence[str] = ()
    root: str = ""  # what relative entries start from; empty: the checkout being worked in


def pass_flags(variables: Sequence[str], paths: Sequence[str]) -> list[str]:
    """Spells each pass as its flag, which is the text that a person approves."""
    return [*(f"--pass-env {name}" for name in variables), *(f"--pass-path {p}" for p in paths)]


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


class Usage(Record):
    """A lease's running totals. Every journal line carries them."""

    started_at: float = 0.0  # 0 until the clock starts
    tool_calls: int = 0
    subagents: int = 0  # started, or reserved by a spawn that is under way
    reserved_subagents: int = 0
    live_subagents: int = 0
    tokens: int = 0
    cache_read_tokens: int = 0  # the part of `tokens` that was read from the cache
    context_tokens: int = 0
    bytes_loaded: int = 0  # tool output since the context was last emptied
    failures: int = 0
    halted: str = ""  # why it is wrapping up, when no budget says so
    closed: str = ""  # why it is closed
    denials: int = 0  # in a row
    uncharged: int = 0  # denials and wrap-up calls in a row
    refusals: int = 0  # since the lease ended, a parallel batch counting once
    wrap_up_calls: int = 0  # since the lease ended
    unsaved: int = 0  # calls that may have changed files since the last checkpoint
    stop_blocks: int = 0  # since the last checkpoint
    told: Sequence[str] = ()  # the notices that are given once
    paused_seconds: float = 0.0  # spent waiting for the API, while the clock stood still
    usd: float = 0.0
    unpriced: int = 0  # tokens that `usd` leaves out, for lack of a price
    renewed_at: Mapping[str, float] | None = None  # each budget's use when it was last renewed


class Holder(Record):
    """One lease: what it grants and what has been used."""

    name: str = ""
    terms: Terms = Terms()
    usage: Usage = Usage()


class Subagent(Record):
    """The subagent that is making a call."""

    admitted: bool = True  # false for one that started past the limit
    denials: int = 0  # in a row
    told: Sequence[str] = ()
    worker: Holder | None = None  # its own lease, when its type is a configured worker


class RiskSettings(Record):
    """Where each measured risk flag rises. 0 turns a measure off."""

    session_minutes: float = 0
    context_tokens: int = 0
    live_subagents: int = 0
    total_subagents: int = 0
    unsaved_calls: int = 0
    bytes_loaded: int = 0
    block: Sequence[str] = ()  # the measured flags that block instead of warning


class Conduct(Record):
    """What the conduct warnings look at. 0 turns a warning off."""

    max_files: int = 0
    max_repeats: int = 0
    files_edited: int = 0  # distinct files, counting this call's
    times_failed: int = 0  # of this same call, since the last edit


class Facts(Record):
    """One tool call and its circumstances."""

    now: float
    action: Action
    places: Places
    lease: Holder = Holder()
    issuers: tuple[Holder, ...] = ()  # the leases that this one was handed down from
    subagent: Subagent | None = None
    guard: GuardSettings = GuardSettings()
    risk: RiskSettings = RiskSettings()
    conduct: Conduct | None = None
    risk_flags: Sequence[str] = ()  # set by hand in the latest checkpoint
    capsule_problem: str = ""  # why there is no well-formed capsule
    policy_problem: str = ""  # a policy file that cannot be read
    usage_problem: str = ""  # a transcript that cannot be read
    unpriced_model: str = ""  # a model of this session that has no price
    day: Holder | None = None  # today's use by all sessions, with the daily caps as its limits
    day_problem: str = ""  # why today's use is unknown
    is_unfenced: bool = False  # the client was not started inside a sandbox
    already_charged: bool = False  # another copy of the hook let this same call through
    own_sessions: tuple[str, ...] = ()  # this session and its descendants, if the call runs `cl`
    foreign_repos: tuple[str, ...] = ()  # written to by the call, and outside the manifest
    # What Git says of the paths that the call names. Each is gathered only if the call needs it.
    own_changes: tuple[str, ...] = ()  # files to be reverted, whose changes are all this session's
    others_edits: tuple[str, ...] = ()  # files to be reverted, which another live session edited
    unsaved_checkouts: tuple[str, ...] = ()  # nested checkouts to be removed, with unsaved work
    own_worktrees: tuple[str, ...] = ()  # made by this session
    ignored_outputs: tuple[str, ...] = ()  # under read-only: outputs that Git ignores
    closed_paths: tuple[tuple[str, str], ...] = ()  # a file tool names them; each with its access
    git_changes: tuple[str, ...] = ()  # under the sandbox: files that Git would rewrite

    @property
    def holders(self) -> tuple[Holder, ...]:
        """Every lease that binds the call, innermost first."""
        worker = self.subagent.worker if self.subagent else None
        return (*([worker] if worker else []), self.lease, *self.issuers)

    @property
    def payers(self) -> tuple[Holder, ...]:
        """Those leases, and the day."""
        return (*self.holders, self.day) if self.day else self.holders

    @property
    def scopes(self) -> tuple[Scope, ...]:
        return tuple(holder.terms.scope for holder in self.holders)


class StopFacts(Record):
    """An agent's attempt to end its turn."""

    usage: Usage = Usage()
    checkpoint_on_stop: bool | str = True  # or "auto"
    guard: GuardSettings = GuardSettings()
    already_blocked: bool = False  # the host says that a Stop hook prolonged this turn
    complaints: Sequence[str] = ()  # of the checks that were put off until now
