"""The locations that rules compare paths with."""

from __future__ import annotations

from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


class Places(Record):
    """Absolute paths, with symlinks resolved."""

    anchor: str  # holds `.context/`
    checkout: str  # the checkout or worktree being worked in
    home: str = ""
    temp_dirs: tuple[str, ...] = ()
    other_checkouts: tuple[str, ...] = ()  # of the same repository: scope binds there too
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
